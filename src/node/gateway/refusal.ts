import { STATUS_CODES } from "node:http";
import { OutboundError } from "../../protocol/outbound/outbound.ts";
import { formatAuthority } from "../../resources/host.ts";
import type { Destination, NetworkRule } from "../../resources/network.ts";
import { bodyFrom, MalformedError, valuesOf, type Field, type Request, type Response } from "./http/message.ts";

/** The gateway's own answer. A policy's `Denial` is one. */
export interface Refusal {
  /** One CamelCase word, from a fixed set. */
  reason: string;
  /** One line, for the guest and for the event. */
  message: string;
  /** 403 by default. */
  status?: number;
  rule?: NetworkRule;
  fields?: Field[];
  isLast?: boolean;
}

export function malformed(to: Destination, fault: string): Refusal {
  return { status: 400, reason: "BadRequest", message: `SPACE refused a request to ${formatAuthority(to)}: ${fault}.` };
}

export function overLimit(to: Destination, limit: string, setting?: string): Refusal {
  const remedy = setting ? `Slow down, or have the operator raise ${setting}.` : "Slow down.";
  const message = `SPACE refused to reach ${formatAuthority(to)}: this sandbox is over its limit of ${limit}. ${remedy}`;
  return { status: 429, reason: "LimitReached", message, fields: [["Retry-After", "1"]] };
}

export function mismatch(to: Destination, part: string, shown: string): Refusal {
  const cause = `a connection to ${formatAuthority(to)}: its ${part} is for ${shown}`;
  return { reason: "HostMismatch", message: `SPACE denied ${cause}. Connect to the host that you name.` };
}

/** For what began untouched or unmasked, and may no longer be. */
export function nowInspected(to: Destination): Refusal {
  const message = `SPACE closed a connection to ${formatAuthority(to)}, which is now inspected. Connect again.`;
  return { reason: "InspectionRequired", message };
}

/** Makes it the last answer on an HTTP/1 connection. */
export function closing(refusal: Refusal): Refusal {
  return { ...refusal, isLast: true };
}

/** Only messages that are known to quote no header are shown. */
export function failure(to: Destination, error: unknown): Refusal {
  const start = `SPACE got no answer from ${formatAuthority(to)}`;
  if (error instanceof OutboundError) {
    const status = error.reason === "AddressRefused" ? 403 : 502;
    return { status, reason: error.reason, message: `SPACE could not reach ${formatAuthority(to)}: ${error.message}` };
  }
  return error instanceof MalformedError
    ? { status: 502, reason: "BadResponse", message: `${start} that it could pass on: ${error.message}.` }
    : { status: 502, reason: "ConnectionCut", message: `${start}: the host cut the connection. Try again.` };
}

/** gRPC's PERMISSION_DENIED, UNAUTHENTICATED, RESOURCE_EXHAUSTED and INVALID_ARGUMENT. The rest are UNAVAILABLE. */
const grpcCodes: Record<number, number> = { 403: 7, 401: 16, 429: 8, 400: 3 };

/** The message is in the status line too, since many clients show nothing else. */
export function responseTo(
  { status = 403, reason, message, fields = [], isLast }: Refusal,
  request?: Request,
): Response {
  const line = message.replace(/[^ -~]/g, "?");
  const own: Field[] = [["X-Space-Reason", reason], ...fields];
  if (request?.authority !== undefined && valuesOf(request.fields, "content-type")[0]?.startsWith("application/grpc")) {
    own.push(["content-type", "application/grpc"], ["grpc-status", String(grpcCodes[status] ?? 14)]);
    return { status: 200, fields: [...own, ["grpc-message", line.replaceAll("%", "%25")]] };
  }
  const text = Buffer.from(`${line}\n`);
  own.push(["Content-Type", "text/plain; charset=utf-8"], ["Content-Length", String(text.length)]);
  own.push(["Cache-Control", "no-store"]);
  // A body stays unread, so its connection can carry no other request.
  if (isLast === true || request?.body) own.push(["Connection", "close"]);
  return { status, reason: `${STATUS_CODES[status] ?? ""}: ${line}`, fields: own, body: bodyFrom([text]) };
}
