import { openDirectoryBlobs } from "../../../src/storage/blobs/directory.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { repositoryConformance } from "./conformance.ts";

repositoryConformance(async () => openDirectoryBlobs(await scratchFolder()));
