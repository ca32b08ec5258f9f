import { isErrorCode, SpaceError, toError } from "../../resources/errors.ts";
import type { Problem } from "../../resources/rest.ts";

/** The server could not be reached, or the connection broke. The request may or may not have taken effect. */
export class ConnectionError extends SpaceError {
  constructor(origin: string, cause: unknown) {
    const { message } = toError(cause instanceof AggregateError ? cause.errors[0] : cause);
    super("unavailable", `No answer from the server at ${origin} (${message}). Check that it is running.`, { cause });
  }
}

/** A code from a later release becomes `internal`, and keeps its message. */
export function errorFromProblem({ code, detail, errors = [] }: Problem): SpaceError {
  return new SpaceError(isErrorCode(code) ? code : "internal", detail, { fields: errors });
}
