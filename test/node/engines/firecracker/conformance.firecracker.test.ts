import { describe } from "vitest";
import { engineConformance } from "../conformance.ts";

describe("the Firecracker engine", () => engineConformance("firecracker"));
