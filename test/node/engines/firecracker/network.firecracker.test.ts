import { describe } from "vitest";
import { networkConformance } from "../network-conformance.ts";

describe("the network of a Firecracker guest", () => networkConformance("firecracker"));
