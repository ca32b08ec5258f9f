import type { CredentialLoan } from "../../protocol/loans.ts";
import { placeholderOf } from "../../resources/credential.ts";
import { hostMatches } from "../../resources/host.ts";
import { framingFields, type Field, type Request } from "../gateway/http/message.ts";

export interface Injection {
  /** With the secrets in. */
  fields: Field[];
  used: string[];
  /** The base64 of each Basic value that now holds a secret. */
  encodings: string[];
  /** Credentials whose placeholder goes on as it is, and why. */
  withheld: { credential: string; message: string }[];
  /** Set if the request must not go: a person has to sign in at `url`, or the secret cannot be had. */
  halt?: { credential: string; message: string; url?: string };
}

export interface Channel {
  host: string;
  /** To a host whose certificate will be verified. */
  isTls: boolean;
}

const anyPlaceholder = new RegExp(placeholderOf("([^_]+)"), "g");
const basicPattern = /^(Basic +)([A-Za-z0-9+/]+={0,2})$/i;
/** Bounds what a small request can be made to grow to, and the work of judging it. */
const mostReplacements = 16;
/** The cost of masking grows with what is looked for. The secret in a longer one is still masked, as any base64 is. */
const longestMaskedLogin = 256;
/** HTTP trims spaces at the ends, and gives other bytes no encoding. */
const headerSafe = /^[!-~]([ -~]*[!-~])?$/;
const basicSafe = /^\P{Cc}+$/u;

/** Replaces the placeholders in a request's headers, where that is allowed. */
export function inject(
  request: Pick<Request, "method" | "fields">,
  channel: Channel,
  loans: CredentialLoan[],
): Injection {
  const result: Injection = { fields: request.fields, used: [], encodings: [], withheld: [] };
  if (loans.length === 0) return result;
  let replacements = 0;

  function secretFor(credential: string, header: string, isBasic: boolean): string | undefined {
    const loan = loans.find(({ name }) => name === credential);
    if (!loan) return undefined;
    const start = `SPACE did not send the credential ${credential} to ${channel.host}`;
    const objection =
      ++replacements > mostReplacements
        ? `a request takes at most ${mostReplacements} placeholders`
        : objectionTo(loan, request.method, header, channel);
    if (objection !== undefined) {
      const message = `${start}: ${objection}.`;
      if (!result.withheld.some((each) => each.credential === credential))
        result.withheld.push({ credential, message });
      return undefined;
    }
    const { supply } = loan;
    if (supply.state === "signIn") {
      const message = `SPACE needs a person to sign in for the credential ${credential}. Have them open ${supply.url}`;
      result.halt ??= { credential, message, url: supply.url };
    } else if (supply.state === "unavailable") {
      result.halt ??= { credential, message: `${start}. ${supply.message}` };
    } else if (!(isBasic ? basicSafe : headerSafe).test(supply.value)) {
      const fault = "its value cannot go in a header. Look for a line break or a space at its end, and set it again";
      result.halt ??= { credential, message: `${start}: ${fault}.` };
    } else {
      if (!result.used.includes(credential)) result.used.push(credential);
      return isBasic ? Buffer.from(supply.value).toString("latin1") : supply.value;
    }
    return undefined;
  }

  const replace = (text: string, header: string, isBasic: boolean) =>
    text.replace(anyPlaceholder, (placeholder, name: string) => secretFor(name, header, isBasic) ?? placeholder);

  result.fields = request.fields.map(([name, value]) => {
    const [, scheme, encoded] = basicPattern.exec(value) ?? [];
    if (scheme === undefined || encoded === undefined) return [name, replace(value, name, false)];
    const plain = Buffer.from(encoded, "base64").toString("latin1");
    const filled = replace(plain, name, true);
    if (filled === plain) return [name, value];
    const encoding = Buffer.from(filled, "latin1").toString("base64");
    if (plain.length <= longestMaskedLogin) result.encodings.push(encoding);
    return [name, scheme + encoding];
  });
  return result;
}

function objectionTo(loan: CredentialLoan, method: string, header: string, channel: Channel): string | undefined {
  const name = header.toLowerCase();
  if (loan.hosts.length === 0) return "it does not exist, or could not be lent to this node";
  if (!loan.hosts.some((pattern) => hostMatches(pattern, channel.host))) return "that is not one of its hosts";
  if (!channel.isTls) return "the connection has no TLS. Use https";
  if (["TRACE", "TRACK"].includes(method.toUpperCase())) return "this method asks for an echo";
  if (framingFields.includes(name)) return "its placeholder is in a header that routes or frames the request";
  if (loan.headers?.every((allowed) => allowed.toLowerCase() !== name))
    return "its placeholder is in none of its headers";
  return undefined;
}
