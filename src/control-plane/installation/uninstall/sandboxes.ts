import { hasCode, SpaceError } from "../../../resources/errors.ts";
import { keyOf } from "../../../resources/kind.ts";
import { hasEnded, sandboxKind, vmFinalizer, type Sandbox } from "../../../resources/sandbox.ts";
import type { ResourceStore } from "../../../storage/store/store.ts";
import type { UninstallOptions } from "./options.ts";
import { awaitNone, someOf } from "./remaining.ts";

/** Deletes the sandboxes that exist now, and waits for their nodes to destroy their VMs. */
export async function endSandboxes(options: UninstallOptions): Promise<void> {
  const { store, mayEndSandboxes, stepSeconds, logger } = options;
  const sandboxes = await allSandboxes(store);
  const live = sandboxes.filter((sandbox) => !hasEnded(sandbox) && !sandbox.metadata.deletionTimestamp);
  if (!mayEndSandboxes && live.length > 0) {
    throw new SpaceError(
      "conflict",
      `Nothing was removed, since uninstall.endSandboxes is false and sandboxes are live: ${someOf(live.map(nameOf))}. ` +
        "Run `kubectl delete sandboxes.space.dev --all --all-namespaces`, then uninstall again.",
    );
  }

  logger.info({ count: sandboxes.length }, "deleting the sandboxes");
  await Promise.all(sandboxes.map((sandbox) => remove(store, sandbox)));
  // Waiting for later ones too would never end while clients keep creating.
  const deleted = new Set(sandboxes.map(({ metadata }) => metadata.uid));
  const stuck = await awaitNone(async () => {
    const held = (await allSandboxes(store)).filter((sandbox) => deleted.has(sandbox.metadata.uid) && isHeld(sandbox));
    return held.map(nameOf);
  }, options);
  if (stuck.length > 0) {
    throw new SpaceError(
      "timeout",
      `SPACE is still installed, since these sandboxes did not end within ${stepSeconds} s: ${someOf(stuck)}. ` +
        "See that the controller's and their nodes' pods run. If a node is gone for good, run " +
        "`kubectl delete sandboxnodes.space.dev NODE`. Then uninstall again.",
    );
  }
}

/** Removes the sandboxes that were made meanwhile. Call it only once the nodes have stopped, and their VMs with them. */
export async function sweepSandboxes(options: UninstallOptions): Promise<void> {
  const { store } = options;
  const left = await awaitNone(async () => {
    const all = await allSandboxes(store);
    const undone = all.filter((sandbox) => isHeld(sandbox) || !sandbox.metadata.deletionTimestamp);
    await Promise.all(undone.map((sandbox) => (isHeld(sandbox) ? release(store, sandbox) : remove(store, sandbox))));
    return undone.map(nameOf);
  }, options);
  if (left.length > 0) {
    const problem = `Something keeps making sandboxes, such as ${someOf(left)}`;
    throw new SpaceError("timeout", `${problem}. Stop it, then uninstall again.`);
  }
}

const nameOf = ({ metadata }: Sandbox) => keyOf(metadata);
const isHeld = ({ metadata }: Sandbox) => metadata.finalizers?.includes(vmFinalizer) ?? false;

async function allSandboxes(store: ResourceStore): Promise<Sandbox[]> {
  const all: Sandbox[] = [];
  let after: string | undefined;
  do {
    const page = await store.list(sandboxKind, { limit: 500, after });
    all.push(...page.items);
    after = page.next;
  } while (after !== undefined);
  return all;
}

async function remove(store: ResourceStore, { metadata }: Sandbox): Promise<void> {
  await store.delete(sandboxKind, metadata, { uid: metadata.uid }).catch(ifOvertaken);
}

async function release(store: ResourceStore, sandbox: Sandbox): Promise<void> {
  const finalizers = sandbox.metadata.finalizers?.filter((name) => name !== vmFinalizer);
  await store.update(sandboxKind, { ...sandbox, metadata: { ...sandbox.metadata, finalizers } }).catch(ifOvertaken);
}

function ifOvertaken(error: unknown): void {
  if (!hasCode(error, "not_found", "conflict")) throw error;
}
