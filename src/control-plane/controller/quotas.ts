import type { Resource } from "../../resources/kind.ts";
import { formatMiB, parseQuantity, sizeFor, type Size } from "../../resources/size.ts";
import type { Template } from "../../resources/template.ts";
import type { Quotas } from "../../resources/tenant.ts";
import type { Total } from "./ledger.ts";

/** Why a tenant that holds `held` may not have one more sandbox of this size, or undefined if it may. */
export function whyOverQuota(size: Size, held: Total, quotas: Quotas): string | undefined {
  const accounts = [
    { name: "sandboxes", used: held.sandboxes, needed: 1, shown: "1" },
    { name: "cpu", used: held.cpu, needed: size.cpu, shown: String(size.cpu) },
    {
      name: "memory",
      used: held.memoryMiB * 2 ** 20,
      needed: size.memoryMiB * 2 ** 20,
      shown: formatMiB(size.memoryMiB),
    },
  ] as const;

  for (const { name, used, needed, shown } of accounts) {
    const quota = quotas[name];
    if (quota === undefined || used + needed <= parseQuantity(quota)) continue;
    // The message holds no figure that moves, or each change of load would rewrite every waiting sandbox.
    const remedy =
      needed > parseQuantity(quota) ? "Have the quota raised" : "Delete a sandbox, or have the quota raised";
    return `The tenant's quota on ${name} is ${quota}, which leaves no room for ${shown} more. ${remedy}.`;
  }
  return undefined;
}

/**
 * How many warm VMs a template may have. Older templates are served first. `all` is its namespace's. Warm VMs are held
 * to the quotas on CPU and memory apart from sandboxes, or a full pool would keep out the sandboxes that it is for.
 */
export function warmGrant(template: Template, all: Template[], quotas: Quotas): number {
  const { warmVms = Infinity, cpu = Infinity, memory } = quotas;
  const left = { warmVms, cpu, memoryMiB: memory === undefined ? Infinity : parseQuantity(memory) / 2 ** 20 };
  function take({ spec }: Template): number {
    const size = sizeFor(spec.resources);
    const count = Math.floor(
      Math.min(spec.warmPool, left.warmVms, left.cpu / size.cpu, left.memoryMiB / size.memoryMiB),
    );
    left.warmVms -= count;
    left.cpu -= count * size.cpu;
    left.memoryMiB -= count * size.memoryMiB;
    return count;
  }
  for (const older of all.filter((other) => byAge(other, template) < 0).sort(byAge)) take(older);
  return take(template);
}

export function byAge({ metadata: a }: Resource, { metadata: b }: Resource): number {
  return Date.parse(a.creationTimestamp) - Date.parse(b.creationTimestamp) || a.name.localeCompare(b.name, "en");
}
