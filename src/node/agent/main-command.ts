import { mainProcessId, type Exit } from "../../resources/process.ts";
import type { Transition } from "../../resources/sandbox.ts";
import type { Vm } from "../pool/vm.ts";

const capturedBytes = 8 * 1024;

/** Runs a sandbox's `command`, and says how it ended. The command has been sent by the time that this returns. */
export async function runMainCommand(vm: Vm, command: string[], captureOutput: boolean): Promise<Transition> {
  await vm.daemon.startProcess({ id: mainProcessId, command, stdin: false }, vm.call);
  const { exit } = await vm.daemon.waitProcess({ id: mainProcessId }, vm.call);
  if (!exit) throw new Error("The guest ended the wait for a command that has not exited.");
  // The outcome stands even if its output cannot be had.
  const output = captureOutput ? await vm.within(60, () => readTail(vm)).catch(() => undefined) : undefined;
  return { ...outcomeOf(exit), exitCode: exit.exitCode, output };
}

async function readTail(vm: Vm): Promise<string> {
  const { items } = await vm.daemon.readOutput({ id: mainProcessId, tailBytes: capturedBytes }, vm.call);
  let tail = Buffer.alloc(0);
  for await (const event of items) {
    if (event.type !== "exit") tail = Buffer.concat([tail, event.data]).subarray(-capturedBytes);
  }
  return tail.toString();
}

function outcomeOf({ exitCode, signal, outOfMemory }: Exit): Transition {
  if (exitCode === 0) return { reason: "Completed", message: "The command exited with 0." };
  if (outOfMemory) return { reason: "OutOfMemory", message: "The command ran out of memory. Raise resources.memory." };
  return {
    reason: "CommandFailed",
    message: `The command ${signal ? `was killed by ${signal}` : `exited with ${exitCode}`}.`,
  };
}
