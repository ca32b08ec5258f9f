import { z } from "zod";

const multipliers: Record<string, number> = {
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

const aboveZero = String.raw`([1-9][0-9]{0,14}(\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0{0,2})`;
const byteUnit = "(k|M|G|T|Ki|Mi|Gi|Ti)";

/** A Kubernetes quantity: a whole number, or a string. */
function quantity(least: number, pattern: string, message: string) {
  const text = z
    .string()
    .max(24)
    .regex(new RegExp(`^(${pattern})$`), message);
  return z.union([z.int(message).min(least, message), text], message);
}

const CpuQuantity = quantity(1, `${aboveZero}m?`, 'Use a quantity above zero, such as 2 or "500m"');
export const ByteQuantity = quantity(
  1,
  `${aboveZero}${byteUnit}?`,
  'Use a quantity above zero, such as "512Mi" or "2Gi"',
);

/** A bare number is in bytes, so a short one is a slip. `memory: 1024` would quietly give the smallest guest. */
const GuestBytes = quantity(
  10_000_000,
  `${aboveZero}${byteUnit}|[1-9][0-9]{7,14}`,
  'Use a quantity above zero with a unit, such as "512Mi" or "2Gi"',
);

export const Resources = z.strictObject({
  cpu: CpuQuantity.optional().describe("Virtual CPUs, rounded up to a whole number."),
  memory: GuestBytes.optional().describe(
    "Guest memory, rounded up to the next step: 256Mi, 512Mi, 768Mi, 1Gi, 1.5Gi, 2Gi...",
  ),
  disk: GuestBytes.optional().describe("Writable disk, rounded up to a power of two, from 256Mi."),
});
export type Resources = z.infer<typeof Resources>;

/** What a VM is given, or what a node has. */
export const Size = z.object({ cpu: z.int(), memoryMiB: z.int(), diskMiB: z.int() });
export type Size = z.infer<typeof Size>;

export function parseQuantity(value: number | string): number {
  if (typeof value === "number") return value;
  return parseFloat(value) * (multipliers[value.replace(/^[\d.]+/, "")] ?? 1);
}

/**
 * The size that a VM gets: each field from the first of `requests` that sets it, or else the default.
 * Sizes come in steps, because every distinct one costs a boot and a snapshot.
 */
export function sizeFor(...requests: (Resources | undefined)[]): Size {
  const requested = (field: keyof Resources, fallback: string) =>
    parseQuantity(requests.find((request) => request?.[field] !== undefined)?.[field] ?? fallback);
  return {
    cpu: Math.ceil(requested("cpu", "1")),
    memoryMiB: memoryStep(requested("memory", "512Mi") / 2 ** 20),
    diskMiB: powerOfTwoStep(requested("disk", "2Gi") / 2 ** 20),
  };
}

function powerOfTwoStep(mebibytes: number): number {
  return 2 ** Math.ceil(Math.log2(Math.max(mebibytes, 256)));
}

function memoryStep(mebibytes: number): number {
  const whole = powerOfTwoStep(mebibytes);
  return whole > 512 && mebibytes <= whole * 0.75 ? whole * 0.75 : whole;
}

export function formatMiB(mebibytes: number): string {
  return mebibytes >= 1024 && mebibytes % 512 === 0 ? `${mebibytes / 1024}Gi` : `${mebibytes}Mi`;
}
