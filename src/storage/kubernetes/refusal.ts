import { z } from "zod";
import { SpaceError } from "../../resources/errors.ts";

const Cause = z.object({
  reason: z.string().optional(),
  field: z.string().default(""),
  message: z.string().default(""),
});

/** Kubernetes' `Status`. A proxy in front of the API server may send anything instead. */
const Status = z
  .object({
    reason: z.string().optional(),
    message: z.string().optional(),
    details: z.object({ causes: z.array(Cause).optional() }).optional(),
  })
  .catch({});

/** The API server's refusal, in the terms of the store's port. */
export function refusal(statusCode: number, body: unknown): SpaceError {
  const { reason, message = `HTTP ${statusCode}`, details } = Status.parse(body);
  switch (statusCode) {
    case 404:
      return new SpaceError("not_found", message);
    case 409:
      return new SpaceError(reason === "AlreadyExists" ? "already_exists" : "conflict", message);
    case 400:
    case 405:
    case 410:
    case 413:
    case 422:
      return new SpaceError("invalid_request", message, {
        fields: details?.causes?.map(({ field, message }) => ({ field, message })),
      });
    case 401:
    case 403:
      if (details?.causes?.some((cause) => cause.reason === "NamespaceTerminating")) {
        return new SpaceError("conflict", "The tenant's namespace is being deleted, so nothing can be made in it.");
      }
      // A ResourceQuota's refusal has no reason of its own.
      if (message.includes("exceeded quota:")) return new SpaceError("quota_exceeded", message);
      // It is SPACE that was refused, not whoever called SPACE.
      return new SpaceError("unavailable", `Kubernetes refused SPACE: ${message}. Check its credentials and roles.`);
    default:
      return new SpaceError("unavailable", `Kubernetes could not answer: ${message}`);
  }
}
