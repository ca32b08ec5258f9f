import { createHash, type Hash } from "node:crypto";
import { appendFileSync, truncateSync, writeFileSync } from "node:fs";

const magic = 0xfeedfeed;
const version = 2;
const trustedCertificate = 2;
/** The checksum begins with the password, for which every JDK has this default, and a phrase that the format fixes. */
const checksumStart = Buffer.concat([Buffer.from("changeit", "utf16le").swap16(), Buffer.from("Mighty Aphrodite")]);

/** A JKS file, since Java reads no PEM. It holds a bundle's roots, and is whole once `setLast` has added one more. */
export class JavaStore {
  private readonly fixedBytes: number;
  private readonly checksum: Hash;

  constructor(
    private readonly path: string,
    bundle: string,
  ) {
    const entries = certificatesIn(bundle).map((der, index) => entry(`root-${index}`, der));
    const fixed = Buffer.concat([word(magic), word(version), word(entries.length + 1), ...entries]);
    writeFileSync(path, fixed);
    this.fixedBytes = fixed.length;
    this.checksum = createHash("sha1").update(checksumStart).update(fixed);
  }

  /** Writes only the file's tail, since a claim waits for it. */
  setLast(certificate: string): void {
    const last = entry("space-gateway", certificatesIn(certificate)[0] ?? Buffer.alloc(0));
    truncateSync(this.path, this.fixedBytes);
    appendFileSync(this.path, Buffer.concat([last, this.checksum.copy().update(last).digest()]));
  }
}

function certificatesIn(pem: string): Buffer[] {
  const blocks = pem.split("-----BEGIN CERTIFICATE-----").slice(1);
  return blocks.map((block) => Buffer.from(block.slice(0, block.indexOf("-----")), "base64"));
}

function entry(alias: string, der: Buffer): Buffer {
  const createdAt = Buffer.alloc(8);
  return Buffer.concat([word(trustedCertificate), text(alias), createdAt, text("X.509"), word(der.length), der]);
}

function word(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function text(ascii: string): Buffer {
  return Buffer.concat([word(ascii.length).subarray(2), Buffer.from(ascii)]);
}
