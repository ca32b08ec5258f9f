import { formatMiB, parseQuantity, type Size } from "../../resources/size.ts";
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

/** A template's share of the quota on warm VMs. Older templates are served first. `all` is its namespace's. */
export function warmGrant(template: Template, all: Template[], { warmVms = Infinity }: Quotas): number {
  const taken = all.filter((other) => isOlder(other, template)).reduce((sum, { spec }) => sum + spec.warmPool, 0);
  return Math.min(template.spec.warmPool, Math.max(warmVms - taken, 0));
}

function isOlder({ metadata: a }: Template, { metadata: b }: Template): boolean {
  return a.creationTimestamp === b.creationTimestamp ? a.name < b.name : a.creationTimestamp < b.creationTimestamp;
}
