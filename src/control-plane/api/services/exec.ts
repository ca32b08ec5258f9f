import { createHash, randomBytes } from "node:crypto";
import { z } from "zod";
import type { Guest } from "../../../protocol/guest.ts";
import type { Call } from "../../../protocol/rpc/service.ts";
import type { Encoding, ExecRequest, ExecResult, ProcessInfo, ProcessRequest } from "../../../resources/process.ts";
import { fieldError } from "./validation.ts";

/** The host names processes, so that a start which is sent twice runs once. */
function drawId(prefix: string, idempotencyKey?: string): string {
  const bytes = idempotencyKey === undefined ? randomBytes(8) : createHash("sha256").update(idempotencyKey).digest();
  return `${prefix}-${bytes.toString("hex", 0, 8)}`;
}

export async function exec(guest: Guest, request: ExecRequest, call: Call): Promise<ExecResult> {
  const { stdin, encoding, ...command } = request;
  const data = stdin === undefined ? undefined : decodeStdin(stdin, encoding);
  const outcome = await guest.exec({ ...command, id: drawId("exec"), data }, call);
  const stdout = Buffer.from(outcome.stdout, "base64");
  const stderr = Buffer.from(outcome.stderr, "base64");
  return {
    ...outcome,
    stdout: stdout.toString(encoding),
    stderr: stderr.toString(encoding),
    truncated: stdout.length < outcome.stdoutBytes || stderr.length < outcome.stderrBytes,
  };
}

export function startProcess(
  guest: Guest,
  request: ProcessRequest,
  idempotencyKey: string | undefined,
  call: Call,
): Promise<ProcessInfo> {
  return guest.startProcess({ ...request, id: request.id ?? drawId("process", idempotencyKey) }, call);
}

const Base64 = z.base64();

function decodeStdin(stdin: string, encoding: Encoding): Buffer {
  // Buffer skips what is not base64, which would hand the command other bytes than were meant.
  if (encoding === "base64" && !Base64.safeParse(stdin).success) {
    throw fieldError("invalid_request", "stdin", "Use padded base64 on one line, or set `encoding` to utf8.");
  }
  return Buffer.from(stdin, encoding);
}
