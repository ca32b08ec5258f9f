import type { TidyOutcome } from "../../../storage/snapshots/repository.ts";

export interface Holding extends TidyOutcome {
  quotaBytes: number | undefined;
}

/** What the last collection found of each tenant's snapshots. A new leader knows nothing until its first. */
export class Holdings {
  private readonly byTenant = new Map<string, Holding>();
  private readonly listeners: ((tenant: string) => void)[] = [];

  get storedBytes(): number {
    return [...this.byTenant.values()].reduce((sum, { storedBytes }) => sum + storedBytes, 0);
  }

  of(tenant: string): Holding | undefined {
    return this.byTenant.get(tenant);
  }

  record(tenant: string, holding: Holding): void {
    this.byTenant.set(tenant, holding);
    for (const listener of this.listeners) listener(tenant);
  }

  subscribe(listener: (tenant: string) => void): void {
    this.listeners.push(listener);
  }
}
