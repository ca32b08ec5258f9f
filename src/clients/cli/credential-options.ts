import { InvalidArgumentError, Option, type Command } from "commander";
import { OAuthClient } from "../../resources/oauth.ts";
import type { CredentialBody } from "../../resources/rest-credentials.ts";
import { collect, collectPair } from "./options.ts";
import { withSecretOptions, type SecretOptions } from "./secret-input.ts";

export interface CredentialOptions extends SecretOptions, Partial<Omit<OAuthClient, "scopes" | "parameters">> {
  host?: string[];
  env?: string;
  header?: string[];
  secretRef?: CredentialBody["secretRef"];
  scope?: string[];
  parameter?: Record<string, string>;
  label?: Record<string, string>;
  json?: boolean;
}

const providers = OAuthClient.shape.provider.unwrap().options;
const authentications = OAuthClient.shape.clientAuthentication.unwrap().options;

export function withCredentialOptions(command: Command): Command {
  const secretRef = new Option("--secret-ref <name/key>", "take the secret from a Kubernetes Secret");
  return withSecretOptions(command)
    .addOption(secretRef.argParser(parseSecretRef).conflicts(["stdin", "fromFile", "fromEnv"]))
    .option("--host <host>", "a host that the secret may be sent to (repeatable)", collect)
    .option("--env <name>", "the guest's variable that holds the placeholder")
    .option("--header <name>", "a header that may carry it (repeatable; default: any)", collect)
    .option("--client-id <id>", "make it an OAuth client, whose secret is then the client's")
    .addOption(new Option("--provider <name>", "an OAuth preset").choices(providers))
    .option("--issuer <url>", "an OpenID Connect issuer")
    .option("--authorization-url <url>", "with --token-url, for a provider that has no discovery")
    .option("--token-url <url>", "where that provider gives out tokens")
    .option("--scope <scope>", "an OAuth scope to ask for (repeatable)", collect)
    .option("--parameter <NAME=VALUE>", "add it to the authorization request (repeatable)", collectPair)
    .addOption(new Option("--client-authentication <how>", "how the client's secret is sent").choices(authentications))
    .option("-l, --label <KEY=VALUE>", "label it (repeatable)", collectPair)
    .option("--json", "print it as JSON");
}

/** The fields that the options give, but for the secret. */
export function credentialFieldsFrom(options: CredentialOptions) {
  const { host, env, header, secretRef, label, scope: scopes, parameter: parameters } = options;
  const { clientId, clientAuthentication, provider, issuer, authorizationUrl, tokenUrl } = options;
  const client = { clientId, clientAuthentication, provider, issuer, authorizationUrl, tokenUrl, scopes, parameters };
  const oauth = Object.values(client).some((field) => field !== undefined) ? client : undefined;
  return { hosts: host, env, headers: header, secretRef, oauth, labels: label };
}

function parseSecretRef(text: string): CredentialBody["secretRef"] {
  const [, name, key] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (name === undefined || key === undefined) throw new InvalidArgumentError("Write it as NAME/KEY.");
  return { name, key };
}
