import { z } from "zod";

/** Strongest first. */
export const Isolation = z.enum(["Hardware", "UserKernel", "Emulated"]);
export type Isolation = z.infer<typeof Isolation>;

/** Among engines of equal isolation, the earlier is preferred. */
export const EngineName = z.enum(["firecracker", "qemu", "gvisor"]);
export type EngineName = z.infer<typeof EngineName>;

/** An engine that a node can run, and how well it isolates there. */
export const EngineOffer = z.object({
  name: EngineName,
  isolation: Isolation,
  version: z.string(),
  maxCpu: z.int().optional().describe("The most CPUs that it can give one VM."),
  snapshotFormat: z.string().optional().describe("It loads the snapshots that record this format."),
});
export type EngineOffer = z.infer<typeof EngineOffer>;

export function isAtLeast(offered: Isolation, least: Isolation): boolean {
  return Isolation.options.indexOf(offered) <= Isolation.options.indexOf(least);
}

/** Sorts the best offer first. */
export function byPreference(a: EngineOffer, b: EngineOffer): number {
  return (
    Isolation.options.indexOf(a.isolation) - Isolation.options.indexOf(b.isolation) ||
    EngineName.options.indexOf(a.name) - EngineName.options.indexOf(b.name)
  );
}
