import { InvalidArgumentError, Option, type Command } from "commander";
import { Capability, EngineName, Isolation } from "../../resources/isolation.ts";
import type { SandboxBody } from "../../resources/rest.ts";
import { Resources } from "../../resources/size.ts";
import { allowOption, networkFrom, type NetworkOptions } from "./network-options.ts";
import { collect, collectPair, type Pairs } from "./options.ts";

export interface SizeOptions {
  cpu?: string;
  memory?: string;
  disk?: string;
}

export function withSizeOptions(command: Command): Command {
  return command
    .option("--cpu <count>", "virtual CPUs", quantity("cpu"))
    .option("--memory <size>", "such as 512Mi or 2Gi", quantity("memory"))
    .option("--disk <size>", "such as 2Gi", quantity("disk"));
}

export interface SandboxOptions extends NetworkOptions, SizeOptions {
  template?: string;
  isolation?: Isolation;
  engine?: EngineName;
  capability?: Capability[];
  env?: Pairs;
  label?: Pairs;
  credential?: string[];
  copy?: string[];
}

export function withSandboxOptions(command: Command): Command {
  return withSizeOptions(command.option("--template <name>", "what to start from (default: base)"))
    .addOption(new Option("--isolation <level>", "the least isolation to accept").choices(Isolation.options))
    .addOption(new Option("--engine <name>", "the one engine to use").choices(EngineName.options))
    .option("--capability <name>", "what its engine must be able to do (repeatable)", collectCapability)
    .option("-e, --env <NAME=VALUE>", "set a variable (repeatable)", collectPair)
    .option("-l, --label <KEY=VALUE>", "label it (repeatable)", collectPair)
    .addOption(allowOption())
    .option("--credential <name>", "let it use a credential (repeatable)", collect)
    .option("--copy <path[:folder]>", "bring a folder's contents, or a file, into the workdir (repeatable)", collect);
}

export function sandboxBodyFrom(options: SandboxOptions) {
  const { template, cpu, memory, disk, isolation, engine, capability, env, label, credential } = options;
  const resources = (cpu ?? memory ?? disk) === undefined ? undefined : { cpu, memory, disk };
  const access = { network: networkFrom(options), credentials: credential };
  return {
    template,
    resources,
    isolation,
    engine,
    capabilities: capability,
    env,
    labels: label,
    ...access,
  } satisfies SandboxBody;
}

function collectCapability(text: string, earlier: Capability[] = []): Capability[] {
  const { data } = Capability.safeParse(text);
  if (!data) throw new InvalidArgumentError(`Choose from ${Capability.options.join(", ")}.`);
  return [...earlier, data];
}

function quantity(field: keyof Resources) {
  return (text: string): string => {
    const issue = Resources.shape[field].safeParse(text).error?.issues[0];
    if (issue) throw new InvalidArgumentError(`${issue.message}.`);
    return text;
  };
}
