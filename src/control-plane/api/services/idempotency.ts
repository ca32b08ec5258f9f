import { createHash, randomBytes } from "node:crypto";
import { group, type ObjectMeta } from "../../../resources/kind.ts";
import { canonicalJson } from "./json.ts";
import { fieldError } from "./validation.ts";

// The object is the only record of the request that made it, so a key is remembered exactly as long as it exists.

const keyAnnotation = `${group}/idempotency-key-sha256`;
const bodyAnnotation = `${group}/request-sha256`;

/** The mark that a create with an `Idempotency-Key` leaves on its object. */
export type Receipt = Record<typeof keyAnnotation | typeof bodyAnnotation, string>;

export function receiptFor(tenant: string, idempotencyKey: string, body: unknown): Receipt {
  return { [keyAnnotation]: sha256([tenant, idempotencyKey]), [bodyAnnotation]: sha256(body) };
}

/** Every replica derives the same name from a key, so the store's own check for duplicates settles a race. */
export function generateName(prefix: string, receipt: Receipt | undefined): string {
  return `${prefix}-${receipt?.[keyAnnotation].slice(0, 20) ?? randomBytes(6).toString("hex")}`;
}

export function hasSameKey({ annotations }: ObjectMeta, receipt: Receipt): boolean {
  return annotations?.[keyAnnotation] === receipt[keyAnnotation];
}

export function requireSameBody({ annotations, name }: ObjectMeta, receipt: Receipt): void {
  if (annotations?.[bodyAnnotation] === receipt[bodyAnnotation]) return;
  const message = `This key created ${name} from a different body. Send that body, or use a new key.`;
  throw fieldError("idempotency_key_reused", "Idempotency-Key", message);
}

function sha256(value: unknown): string {
  return createHash("sha256").update(canonicalJson(value)).digest("hex");
}
