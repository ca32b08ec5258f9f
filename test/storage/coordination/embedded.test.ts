import { systemClock } from "../../../src/resources/clock.ts";
import { openEmbeddedCoordination } from "../../../src/storage/coordination/embedded.ts";
import { coordinationConformance } from "./conformance.ts";

coordinationConformance(async () => {
  const coordination = openEmbeddedCoordination(systemClock);
  return [coordination, coordination];
});
