import type { Loans } from "../../../protocol/node-control.ts";
import type { Sandbox } from "../../../resources/sandbox.ts";
import type { KeyWatch } from "../keys/key-watch.ts";

/** A key that is not held yet is left out, which a node takes as no news. */
export function keyLoansFor(sandboxes: Sandbox[], keys: KeyWatch): Pick<Loans, "keys" | "revoked"> {
  const tenants = new Set(sandboxes.filter(({ spec }) => spec.session).map(({ metadata }) => metadata.namespace ?? ""));
  const held = [...tenants].flatMap((tenant) => {
    const key = keys.held(tenant);
    return key ? [[tenant, key.toString("base64")] as const] : [];
  });
  return { keys: Object.fromEntries(held), revoked: keys.tenantsWith("revoked") };
}
