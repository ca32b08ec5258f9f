import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { openOutbound } from "../protocol/outbound/open.ts";
import type { Outbound } from "../protocol/outbound/outbound.ts";
import { SpaceError, toError } from "../resources/errors.ts";
import type { Settings } from "./settings.ts";

export async function outboundOf({ egress: { caFile, ...egress } }: Settings): Promise<Outbound> {
  const ca = caFile && (await readCertificates(caFile));
  try {
    return openOutbound({ ...egress, ca });
  } catch (cause) {
    throw new SpaceError("invalid_request", `A SPACE_EGRESS setting is wrong. ${toError(cause).message}`, { cause });
  }
}

/** TLS passes over what it cannot parse, and the mistake would show only as hosts that fail to verify. */
async function readCertificates(path: string): Promise<string> {
  try {
    const blocks = (await readFile(path, "utf8")).match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g);
    if (!blocks) throw new Error("it holds no certificate");
    return blocks.map((pem) => new X509Certificate(pem).toString()).join("");
  } catch (cause) {
    const message = `SPACE_EGRESS_CA names ${path}, which cannot be used: ${toError(cause).message}. Give a PEM file of CAs.`;
    throw new SpaceError("invalid_request", message, { cause });
  }
}
