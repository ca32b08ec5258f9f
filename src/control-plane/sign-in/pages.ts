import { errorStatus, SpaceError } from "../../resources/errors.ts";
import { noPublicUrl, type Subject } from "./links.ts";
import { ProviderError } from "./provider-error.ts";

/** What a person is told. */
export interface Page {
  status: number;
  title: string;
  text: string;
}

const askAgain = "Ask for a new sign-in link.";
const tryAgain = "Nothing was connected. Open the sign-in link again to try once more.";

function page(status: number, title: string, text: string): Page {
  return { status, title, text };
}

function nameOf({ holder }: Subject): string {
  return `${holder.kind.toLowerCase()} ${holder.name}`;
}

export const pages = {
  connected: (subject: Subject, hosts: string[], isDelivered: boolean) =>
    page(
      200,
      "Signed in",
      `The ${nameOf(subject)} of the tenant ${subject.tenant} can ${isDelivered ? "now" : "shortly"} use your account at ${hosts.join(", ")}. You can close this page.`,
    ),
  alreadyConnected: (subject: Subject) =>
    page(
      409,
      "Already signed in",
      `The ${nameOf(subject)} has an account for ${subject.credential}, which was not changed. To use another, sign it out first.`,
    ),
  holderGone: (subject: Subject) =>
    page(410, "Nothing to sign in to", `The ${nameOf(subject)} has been deleted or has ended.`),
  credentialGone: (subject: Subject) =>
    page(
      410,
      "Nothing to sign in to",
      `The credential ${subject.credential} has been deleted, or taken from the ${nameOf(subject)}.`,
    ),
  credentialChanged: ({ credential }: Subject) =>
    page(410, "This link is out of date", `The credential ${credential} has changed since it was made. ${askAgain}`),
  invalid: page(400, "This link is not valid", `Check that all of it was copied. ${askAgain}`),
  expired: page(410, "This link has expired", askAgain),
  unknownAttempt: page(400, "This sign-in has expired or was already used", "Open the sign-in link again."),
  declined: page(403, "Sign-in was declined", tryAgain),
  tooOften: page(429, "Too many attempts", "Wait a minute, and open the sign-in link again."),
  noPublicUrl: page(503, "Sign-in is not set up", noPublicUrl),
};

/** Undefined for an error whose message was not written to be shown. */
export function pageFor(error: unknown): Page | undefined {
  const status = error instanceof SpaceError ? errorStatus[error.code] : 502;
  const canShow = error instanceof SpaceError || error instanceof ProviderError;
  return canShow ? page(status, "Sign-in failed", `${error.message} ${tryAgain}`) : undefined;
}

/** The callback's URL holds a code, so nothing may keep it or pass it on. */
export const pageHeaders = {
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
};

export function render({ title, text }: Page): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>${escaped(title)} - SPACE</title>
<h1>${escaped(title)}</h1>
<p>${escaped(text)}</p>
</html>
`;
}

function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
