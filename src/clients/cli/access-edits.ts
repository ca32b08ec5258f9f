import { SpaceError } from "../../resources/errors.ts";
import type { NetworkRule } from "../../resources/network.ts";
import type { SandboxSpec } from "../../resources/sandbox.ts";
import { formatRule } from "./network-options.ts";

export interface AccessEdits {
  allow?: NetworkRule[];
  remove?: NetworkRule[];
  clear?: boolean;
  credential?: string[];
  revoke?: string[];
}

export type Access = Pick<SandboxSpec, "network" | "credentials">;

/** Undefined if nothing is asked for. It holds only the lists that are edited, so it undoes no change to the other. */
export function accessPatch(current: Access, edits: AccessEdits): Access | undefined {
  const { allow, remove, clear, credential, revoke } = edits;
  const patch: Access = {};
  if (allow ?? remove ?? clear) {
    const kept = clear ? [] : withoutRules(current.network?.allow ?? [], remove ?? []);
    const byText = new Map([...kept, ...(allow ?? [])].map((rule) => [formatRule(rule), rule]));
    patch.network = { allow: [...byText.values()] };
  }
  if (credential ?? revoke) {
    const { credentials = [] } = current;
    checkPresent("credential", credentials, revoke ?? []);
    patch.credentials = [...new Set([...credentials.filter((name) => !revoke?.includes(name)), ...(credential ?? [])])];
  }
  return Object.keys(patch).length > 0 ? patch : undefined;
}

/** As options spell a rule: once for each of its paths. */
export function spellings(rule: NetworkRule): string[] {
  return rule.paths?.map((path) => formatRule({ ...rule, paths: [path] })) ?? [formatRule(rule)];
}

function withoutRules(rules: NetworkRule[], removed: NetworkRule[]): NetworkRule[] {
  const unwanted = removed.flatMap(spellings);
  checkPresent("rule", rules.flatMap(spellings), unwanted);
  return rules.flatMap((rule) => {
    const stays = spellings(rule).map((text) => !unwanted.includes(text));
    return stays.includes(true) ? [{ ...rule, paths: rule.paths?.filter((_, index) => stays[index]) }] : [];
  });
}

/** Removing what is not there is refused, since whoever asked would believe that something had been closed. */
function checkPresent(noun: string, present: string[], removed: string[]): void {
  const missing = removed.find((each) => !present.includes(each));
  if (missing === undefined) return;
  throw new SpaceError("invalid_request", `It has no ${noun} ${missing}. Run this with no options to see what it has.`);
}
