import { SpaceError } from "../../../resources/errors.ts";
import { hasEnded, type Sandbox } from "../../../resources/sandbox.ts";
import { fieldError } from "./validation.ts";

/** Whether there is no start left to wait for. */
export function isPastStart(sandbox: Sandbox): boolean {
  return sandbox.status.phase === "Running" || hasEnded(sandbox) || sandbox.metadata.deletionTimestamp !== undefined;
}

/** Whether the controller has looked at it and cannot place it. */
export function isHeld({ status }: Sandbox): boolean {
  return status.phase === "Pending" && status.reason !== undefined;
}

/** Why a create that has stopped waiting must fail, if it must. A command that ran and failed is an outcome. */
export function whyNotStarted(sandbox: Sandbox | undefined): SpaceError | undefined {
  if (!sandbox || (sandbox.metadata.deletionTimestamp && !hasEnded(sandbox))) {
    return new SpaceError("not_running", "The sandbox was deleted, or expired, while it was starting.");
  }
  const { phase, reason, message = "", exitCode } = sandbox.status;
  if (phase === "Failed" && exitCode === undefined) return new SpaceError("start_failed", message);
  if (isPastStart(sandbox)) return undefined;
  if (reason === "NoCapacity") return new SpaceError("no_capacity", message);
  if (reason === "Unschedulable") return new SpaceError("unschedulable", message);
  if (reason === "TemplateNotFound") return fieldError("unknown_template", "template", message);
  return new SpaceError(
    "timeout",
    `The sandbox was still ${phase} when the wait ended. Use ?wait=false to wait longer.`,
  );
}

/** Why nothing can be done inside a sandbox. */
export function notRunning({ metadata, status }: Sandbox): SpaceError {
  if (metadata.deletionTimestamp)
    return new SpaceError("not_running", `The sandbox ${metadata.name} is being deleted.`);
  const state = status.reason ? `${status.phase} (${status.reason})` : status.phase;
  const remedy = ["Pending", "Starting"].includes(status.phase) ? "Wait until it is Running." : "Create a new one.";
  const sentences = [`The sandbox ${metadata.name} is ${state}.`, remedy, status.message];
  return new SpaceError("not_running", sentences.filter(Boolean).join(" "));
}
