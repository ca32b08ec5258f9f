import { Option, type Command } from "commander";
import { SpaceError } from "../../../resources/errors.ts";
import type { CredentialReply } from "../../../resources/rest-credentials.ts";
import type { Context } from "../context.ts";
import { credentialFieldsFrom, withCredentialOptions, type CredentialOptions } from "../credential-options.ts";
import { age, printListing, type Columns } from "../listing.ts";
import { collectPair } from "../options.ts";
import { print, printJson, warn } from "../output.ts";
import { whileWaiting } from "../progress.ts";
import { removeEach } from "../remove.ts";
import { readSecret } from "../secret-input.ts";

const columns: Columns<CredentialReply> = {
  NAME: ({ name }) => name,
  HOSTS: ({ hosts }) => hosts.join(","),
  ENV: ({ env }) => env,
  SOURCE: ({ source }) => source,
  STATUS: ({ reason }) => reason,
  AGE: age,
};

export function addCredential(program: Command, context: Context): void {
  const credential = program.command("credential").description("manage secrets that sandboxes can use but not read");

  withCredentialOptions(credential.command("create"))
    .description("create a credential, and print its placeholder; the secret comes from stdin by default")
    .argument("<name>")
    .action(async (name: string, options: CredentialOptions) => {
      const { hosts, oauth, ...fields } = credentialFieldsFrom(options);
      if (!hosts) throw usage("Give --host, with a host that the secret may be sent to.");
      const client = oauth && { ...oauth, clientId: oauth.clientId ?? "" };
      if (client?.clientId === "") throw usage("An OAuth client needs --client-id.");
      const secret = await readSecret({ stdin: !client && !fields.secretRef, ...options }, context.host);
      const body = { name, hosts, oauth: client, ...fields, ...secretField(secret, client !== undefined) };
      const created = warnIfUnusable(await (await context.connect()).credentials.create(body));
      await (options.json ? printJson(created) : print(created.placeholder));
    });

  withCredentialOptions(credential.command("set"))
    .description("rotate a credential's secret or change what is given, in running sandboxes too")
    .argument("<name>")
    .addOption(new Option("--disable", "take it from every sandbox, but keep it").conflicts("enable"))
    .option("--enable", "undo --disable")
    .action(async (name: string, options: CredentialOptions & { disable?: true; enable?: true }) => {
      const fields = { ...credentialFieldsFrom(options), disabled: options.enable ? null : options.disable };
      const secret = await readSecret(options, context.host);
      if (secret === undefined && Object.values(fields).every((field) => field === undefined)) {
        throw usage("Nothing is given to change. For a new secret, add --stdin, --from-file or --from-env.");
      }
      const { credentials } = await context.connect();
      const isOAuth = (fields.oauth ?? (await credentials.get(name)).oauth) !== undefined;
      const changing = credentials.patch(name, { ...fields, ...secretField(secret, isOAuth) });
      const changed = warnIfUnusable(await whileWaiting("Telling running sandboxes", changing));
      if (options.json) await printJson(changed);
    });

  credential
    .command("ls")
    .description("list credentials")
    .option("-l, --label <KEY=VALUE>", "only those with this label (repeatable)", collectPair)
    .option("--json", "print them as JSON")
    .action(async ({ label, json }: Pick<CredentialOptions, "label" | "json">) => {
      const items = await (await context.connect()).credentials.list({ labels: label });
      const none = "No credentials. Make one with `space credential create`.";
      await printListing(context, items, { json, columns, none });
    });

  credential
    .command("rm")
    .description("delete credentials, and take them from running sandboxes")
    .argument("<name...>")
    .option("-f, --force", "a name that does not exist is no error")
    .action(async (names: string[], { force }: { force?: boolean }) => {
      await removeEach(context, (await context.connect()).credentials, names, force);
    });
}

function secretField(secret: string | undefined, isOAuth: boolean) {
  return isOAuth ? { clientSecret: secret } : { value: secret };
}

function warnIfUnusable(credential: CredentialReply): CredentialReply {
  const fault = credential.conditions.find(({ type, status }) => type === "Ready" && status === "False");
  if (fault && !credential.disabled) warn(`${credential.name} is stored, but cannot be used yet. ${fault.message}`);
  return credential;
}

function usage(message: string): SpaceError {
  return new SpaceError("invalid_request", message);
}
