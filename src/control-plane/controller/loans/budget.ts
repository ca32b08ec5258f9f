import type { CredentialLoan } from "../../../protocol/loans.ts";

/** A node refuses a call of over 16 MiB, and would then be lent nothing for anyone. Escaping can double a value. */
const budgetBytes = 6 * 2 ** 20;

const message = "Its tenant's sandboxes on this node name too much in credentials. Grant them fewer, or shorter ones.";

/** Replaces the last loans of each tenant that is over its share of one call. What one leaves, the others may use. */
export function withinBudget<Entry extends { tenant: string; loan: CredentialLoan }>(entries: Entry[]): Entry[] {
  const wanted = new Map<string, number>();
  for (const { tenant, loan } of entries) wanted.set(tenant, (wanted.get(tenant) ?? 0) + bytesOf(loan));
  const shareBytes = fairShare([...wanted.values()]);

  const used = new Map<string, number>();
  return entries.map((entry) => {
    const bytes = (used.get(entry.tenant) ?? 0) + bytesOf(entry.loan);
    used.set(entry.tenant, bytes);
    if (bytes <= shareBytes) return entry;
    return { ...entry, loan: { name: entry.loan.name, hosts: [], supply: { state: "unavailable", message } } };
  });
}

function fairShare(wants: number[]): number {
  let leftBytes = budgetBytes;
  for (const [index, bytes] of wants.toSorted((a, b) => a - b).entries()) {
    const share = leftBytes / (wants.length - index);
    if (bytes > share) return share;
    leftBytes -= bytes;
  }
  return Infinity;
}

function bytesOf({ hosts, headers = [], env = "", supply }: CredentialLoan): number {
  const texts = [...hosts, ...headers, env, ...Object.values(supply).map(String)];
  return texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);
}
