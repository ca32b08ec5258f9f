import { afterAll, beforeAll, onTestFinished } from "vitest";
import { openBlobsAt, startS3, type TestS3 } from "../../support/s3.ts";
import { repositoryConformance } from "./conformance.ts";

let s3: TestS3;
beforeAll(async () => void (s3 = await startS3()));
afterAll(() => s3?.stop());

repositoryConformance(async () => {
  const blobs = await openBlobsAt(s3.environment());
  onTestFinished(() => blobs.close());
  return blobs;
});
