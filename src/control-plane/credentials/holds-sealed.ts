import { credentialKind } from "../../resources/credential.ts";
import type { ResourceStore } from "../../storage/store/store.ts";

/** Whether a tenant has a credential that a new data key would make useless, or whose sign-ins it would. */
export async function holdsSealedValues(store: Pick<ResourceStore, "list">, tenant: string): Promise<boolean> {
  let after: string | undefined;
  do {
    const page = await store.list(credentialKind, { namespace: tenant, limit: 500, after });
    if (page.items.some(({ spec }) => spec.sealed ?? spec.oauth)) return true;
    after = page.next;
  } while (after !== undefined);
  return false;
}
