import dns, { type Answer, type Question } from "dns-packet";
import { isHostName } from "../../protocol/link/flow-frames.ts";
import type { Names } from "./names.ts";

const Status = { ok: 0, malformed: 1, noSuchName: 3, notImplemented: 4 } as const;
const opcodeMask = 0x7800;
const ttlSeconds = 300;

/** The reply to a DNS message, if it merits one. Nobody else is asked: the gateway resolves a name when it is dialled. */
export function answerQuery(message: Buffer, names: Names): Buffer | undefined {
  try {
    const { id, type, flags = 0, questions = [] } = dns.decode(message);
    if (type !== "query") return undefined;
    const { status, answers = [] } = flags & opcodeMask ? { status: Status.notImplemented } : lookUp(questions, names);
    const echoed = flags & (opcodeMask | dns.RECURSION_DESIRED);
    return dns.encode({ id, type: "response", flags: echoed | dns.RECURSION_AVAILABLE | status, questions, answers });
  } catch {
    return undefined;
  }
}

function lookUp([question, ...others]: Question[], names: Names): { status: number; answers?: Answer[] } {
  if (!question || others.length > 0) return { status: Status.malformed };
  const name = question.name.toLowerCase();
  // A name that ends in a number would be taken for an address.
  if (!isHostName(name) || /(^|\.)(\d+|arpa|invalid)$/.test(name)) return { status: Status.noSuchName };
  // The name exists but has no such record, so a client that also asked for AAAA goes ahead with A.
  if (question.type !== "A") return { status: Status.ok };
  const data = /(^|\.)localhost$/.test(name) ? "127.0.0.1" : names.addressOf(name);
  return { status: Status.ok, answers: [{ type: "A", name: question.name, ttl: ttlSeconds, data }] };
}
