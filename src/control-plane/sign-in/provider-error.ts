import { AuthorizationResponseError, ResponseBodyError } from "openid-client";
import { OutboundError } from "../../protocol/outbound/outbound.ts";

/** Safe to log and to show. It has no cause, since a library's errors hold whole requests and replies. */
export class ProviderError extends Error {
  override readonly name = "ProviderError";

  /** `refusal` is the provider's own `error`, if it gave one. */
  constructor(
    message: string,
    readonly refusal?: string,
  ) {
    super(message);
  }
}

/** The person has withdrawn the grant, or it has expired. The second is GitHub's word for that. */
export function isGrantGone(error: unknown): boolean {
  return error instanceof ProviderError && ["invalid_grant", "bad_refresh_token"].includes(error.refusal ?? "");
}

export function providerErrorOf(error: unknown): ProviderError {
  if (error instanceof ResponseBodyError || error instanceof AuthorizationResponseError) {
    // Free text, `error_description` included, could echo a code or a secret.
    const refusal = /^[a-z_]{1,64}$/.test(error.error) ? error.error : "an unknown error";
    return new ProviderError(`The provider answered with ${refusal}.`, refusal);
  }
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (cause instanceof OutboundError) return new ProviderError(cause.message);
    if (cause.name === "TimeoutError") return new ProviderError("The provider did not answer in time.");
    if (cause.cause instanceof Response && !cause.cause.ok) {
      return new ProviderError(`The provider answered with status ${cause.cause.status}.`);
    }
  }
  return new ProviderError("The provider gave no valid answer. Check the credential's issuer or URLs.");
}
