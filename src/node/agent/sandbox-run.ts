import type { Guest, Identity } from "../../protocol/guest.ts";
import { SpaceError, toError } from "../../resources/errors.ts";
import type { Sandbox, Transition } from "../../resources/sandbox.ts";
import { Vm } from "../pool/vm.ts";
import { runMainCommand } from "./main-command.ts";

export interface Start {
  identity: Identity;
  claim(): Promise<Vm>;
}

/** One sandbox's life on this node. It goes on by itself, and says when there is something new to record. */
export class SandboxRun {
  /** What the sandbox's status should say. An end is reported only once the VM is gone. */
  report: Transition | undefined;
  private claiming: Promise<Vm> | undefined;
  private vm: Vm | undefined;
  private ending: Promise<void> | undefined;
  private outcome: Transition | undefined;
  private commandBegun = false;

  /**
   * `start` may take a whole boot of the template to settle. An end does not wait for that, but does for a claim.
   * A VM in its place is one that an earlier agent had started for this sandbox.
   */
  constructor(
    readonly sandbox: Sandbox,
    start: Promise<Start> | Vm,
    private readonly events: { onReport(): void; onError(error: unknown): void },
  ) {
    this.start(start).catch((error: unknown) =>
      this.finish({ reason: "StartFailed", message: toError(error).message }),
    );
  }

  get isLive(): boolean {
    return this.ending === undefined;
  }

  guest(): Guest {
    if (!this.vm || this.ending)
      throw new SpaceError("sandbox_lost", this.outcome?.message ?? "The sandbox has ended.");
    // A caller has seen the sandbox Running, perhaps before this node's own write came back.
    this.beginCommand();
    return this.vm.daemon;
  }

  /** Called only once the sandbox is recorded as Running, so a command never runs in two VMs. In one, it starts once. */
  beginCommand(): void {
    const { command, captureOutput } = this.sandbox.spec;
    if (!command || !this.vm || this.commandBegun) return;
    this.commandBegun = true;
    runMainCommand(this.vm, command, captureOutput).then(
      (outcome) => this.finish(outcome),
      (error: unknown) => this.finish({ reason: "StartFailed", message: toError(error).message }),
    );
  }

  /** Destroys the VM. The first outcome given is the one that is reported. After a failure it can be called again. */
  async end(outcome?: Transition): Promise<void> {
    this.ending ??= this.destroy(outcome);
    await this.ending.catch(() => this.vm?.destroy());
  }

  /** Gives the VM up without ending it. Whatever fails because of this is not the sandbox's outcome. */
  leave(): void {
    this.ending ??= Promise.resolve();
    this.vm?.detach();
  }

  private async start(start: Promise<Start> | Vm): Promise<void> {
    if (start instanceof Vm) this.hold(start);
    else await this.claim(await start);
    if (this.ending) return;
    this.report = { reason: "Started", message: "The sandbox can run commands." };
    this.events.onReport();
  }

  private async claim(start: Start): Promise<void> {
    if (this.ending) return;
    this.claiming = start.claim();
    const vm = await this.claiming;
    this.hold(vm);
    await vm.configure(start.identity);
    await vm.machine.assign(this.sandbox.metadata.uid);
  }

  private hold(vm: Vm): void {
    this.vm = vm;
    void vm.lost.then((loss) => this.finish(this.report ? loss : { ...loss, reason: "StartFailed" }));
  }

  private finish(outcome: Transition): void {
    this.end(outcome).catch((error: unknown) => this.events.onError(error));
  }

  private async destroy(outcome: Transition | undefined): Promise<void> {
    this.outcome = outcome;
    try {
      await Promise.allSettled([this.claiming]);
      await this.vm?.destroy();
    } finally {
      this.report = outcome;
      this.events.onReport();
    }
  }
}
