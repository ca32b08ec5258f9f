import type { Command } from "commander";
import type { SignInReply } from "../../../resources/sign-in.ts";
import type { Context } from "../context.ts";
import { printListing, type Columns } from "../listing.ts";
import { clientNamed } from "../target.ts";

const columns: Columns<SignInReply> = {
  CREDENTIAL: ({ credential }) => credential,
  STATE: ({ state }) => state,
  DETAIL: ({ url, message, signedInAt }) => url ?? message ?? (signedInAt && `since ${signedInAt}`),
};

export function addSignIn(program: Command, context: Context): void {
  program
    .command("sign-in")
    .description("list the accounts of a sandbox or a session, with a URL for each that needs a sign-in")
    .argument("<name>", "a sandbox or a session")
    .option("--json", "print them as JSON")
    .action(async (name: string, { json }: { json?: boolean }) => {
      const items = await (await clientNamed(await context.connect(), name)).signIns.list();
      const none = `It has no OAuth credential. Give it one with \`space network ${name} --credential NAME\`.`;
      await printListing(context, items, { json, columns, none });
    });

  program
    .command("sign-out")
    .description("disconnect an account from a sandbox or a session")
    .argument("<name>", "a sandbox or a session")
    .argument("<credential>")
    .action(async (name: string, credential: string) => {
      await (await clientNamed(await context.connect(), name)).signIns.signOut(credential);
    });
}
