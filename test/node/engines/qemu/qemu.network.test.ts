import { describe } from "vitest";
import { networkConformance } from "../network-conformance.ts";

describe("the network of a QEMU guest", () => networkConformance("qemu"));
