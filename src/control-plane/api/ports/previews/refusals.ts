import { STATUS_CODES, type ServerResponse } from "node:http";
import { errorStatus, type ErrorCode } from "../../../../resources/errors.ts";
import type { Problem } from "../../../../resources/rest.ts";
import { problemMediaType } from "../../http/problems.ts";

/** A visitor is a stranger, so the API's own messages, which name objects and nodes, are not for them. */
const details: Partial<Record<ErrorCode, string>> = {
  unauthenticated: "This is not a valid preview URL. Check that all of it was copied.",
  preview_expired: "This preview has expired. Ask for a new URL.",
  not_found: "What this preview showed has been deleted.",
  not_running: "What this preview shows is not running.",
  session_paused: "What this preview shows is paused. Ask its owner to resume it.",
  port_closed: "Nothing listens on this preview's port. Its server may still be starting.",
  bad_reply: "This preview's server gave no valid HTTP reply.",
  invalid_request: "A request with a body cannot upgrade. Remove the Upgrade header.",
  forbidden: "A service worker needs an origin of its own, and previews here share one.",
};

export function refuse(response: ServerResponse, code: ErrorCode): void {
  const status = errorStatus[code];
  const detail = details[code] ?? "This preview cannot be reached now. Try again.";
  const problem: Problem = { type: "about:blank", title: STATUS_CODES[status] ?? "Error", status, code, detail };
  response.writeHead(status, { "content-type": problemMediaType, "cache-control": "no-store" });
  response.end(JSON.stringify(problem));
}
