import { InvalidArgumentError, type Command } from "commander";
import { eventFilters, type EventReply } from "../../../resources/rest-events.ts";
import type { Context } from "../context.ts";
import { interruptibly } from "../interruption.ts";
import { print, printJson, toJson } from "../output.ts";
import { clientNamed } from "../target.ts";

interface EventsOptions {
  follow?: boolean;
  type?: string[];
  json?: boolean;
}

const typeWidth = Math.max(...eventFilters.map((type) => type.length));

export function addEvents(program: Command, context: Context): void {
  program
    .command("events")
    .description("show what a sandbox or a session has reached, been denied and been through")
    .argument("<name>", "a sandbox or a session")
    .option("-f, --follow", "go on showing them as they come, until it is deleted")
    .option("-t, --type <types>", "only these, such as egress.denied or signin,lifecycle (repeatable)", collectTypes)
    .option("--json", "print them as JSON; with --follow, one to a line")
    .action(async (name: string, { follow, type: types, json }: EventsOptions) => {
      const { events } = await clientNamed(await context.connect(), name);
      if (follow) {
        await interruptibly(async (signal) => {
          for await (const event of events.follow({ types, signal })) await print(json ? toJson(event) : line(event));
        });
        return;
      }
      const items = await events.list({ types });
      if (json) await printJson({ items });
      else if (items.length === 0) context.progress.say("No events.");
      else await print(items.map(line).join("\n"));
    });
}

function collectTypes(text: string, earlier: string[] = []): string[] {
  const types = text.split(",");
  if (types.every((type) => eventFilters.includes(type))) return [...earlier, ...types];
  throw new InvalidArgumentError(`Use any of ${eventFilters.join(", ")}.`);
}

/** A guest chooses hosts and paths. It must not get to begin a line that passes for an event, or to reverse one. */
function line({ at, type, phase, message }: EventReply): string {
  return `${at}  ${type.padEnd(typeWidth)}  ${phase ? `${phase}: ` : ""}${message}`
    .replace(/[\n\r\t]+/g, " ")
    .replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, "\ufffd");
}
