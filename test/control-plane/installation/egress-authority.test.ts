import { execFile } from "node:child_process";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { createAuthority, issueCertificate } from "../../../src/control-plane/installation/certificates.ts";
import { createEgressRoot, openAuthorityIssuer } from "../../../src/control-plane/installation/egress-authority.ts";
import type { KeyPair } from "../../../src/control-plane/installation/x509.ts";
import type { AuthorityLoan } from "../../../src/protocol/loans.ts";
import { systemClock } from "../../../src/resources/clock.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { scratchFolder } from "../../support/scratch.ts";

const hourMs = 3_600_000;
const openssl = async (cwd: string, ...args: string[]) => (await promisify(execFile)("openssl", args, { cwd })).stdout;

/** What a strict verifier says at `atMs` of a server's certificate under the loan. */
async function verify(loan: AuthorityLoan, atMs: number): Promise<string> {
  const cwd = await scratchFolder();
  const leaf = await issueCertificate("node", loan, { ...systemClock, now: () => atMs });
  for (const [name, pem] of Object.entries({ ...loan, leaf: leaf.cert })) await writeFile(join(cwd, name), pem);
  const checks = ["-x509_strict", "-purpose", "sslserver", "-attime", String(Math.floor(atMs / 1000))];
  return openssl(cwd, "verify", ...checks, "-CAfile", "root", "-untrusted", "cert", "leaf");
}

async function open() {
  const clock = new ManualClock();
  const root = await createEgressRoot(clock);
  return { clock, root, issuer: openAuthorityIssuer(root, clock) };
}

test("a strict verifier accepts a node's chain, on a slow clock and decades later", async () => {
  const { clock, root, issuer } = await open();
  expect(await verify(await issuer.loanFor("one"), clock.now() - hourMs)).toBe("leaf: OK\n");
  clock.advance(25 * 365 * 24 * hourMs);
  const later = await issuer.loanFor("n".repeat(253));
  expect(later.root).toBe(root.cert);
  expect(await verify(later, clock.now())).toBe("leaf: OK\n");
});

test("each node has a key of its own, and none has the root's", async () => {
  const { root, issuer } = await open();
  const loans = await Promise.all(["one", "one", "two"].map((node) => issuer.loanFor(node)));
  expect(loans[1]).toBe(loans[0]);
  expect(new Set([root, ...loans].map(({ key }) => key)).size).toBe(3);
  expect(new X509Certificate(loans[0].cert).checkPrivateKey(createPrivateKey(loans[0].key))).toBe(true);
});

test("a loan outlasts an outage that begins just before its renewal, but not a day", async () => {
  const { clock, issuer } = await open();
  const loan = await issuer.loanFor("one");
  clock.advance(6 * hourMs - 1);
  expect(await issuer.loanFor("one")).toBe(loan);
  expect(await verify(loan, clock.now() + 17 * hourMs)).toBe("leaf: OK\n");
  await expect(verify(loan, clock.now() + 19 * hourMs)).rejects.toThrow("expired");
  clock.advance(1);
  expect((await issuer.loanFor("one")).key).not.toBe(loan.key);
});

test("a clock that is set back gets a loan that is valid now", async () => {
  const { clock, issuer } = await open();
  clock.advance(100 * hourMs);
  await issuer.loanFor("one");
  clock.advance(-100 * hourMs);
  expect(await verify(await issuer.loanFor("one"), clock.now())).toBe("leaf: OK\n");
});

describe("a root that an operator supplies", () => {
  const curve = (name: string) => ["-newkey", "ec", "-pkeyopt", `ec_paramgen_curve:${name}`];
  const usable = ["-addext", "keyUsage=critical,keyCertSign"];

  async function supply(...args: string[]): Promise<KeyPair> {
    const cwd = await scratchFolder();
    await openssl(
      cwd,
      "req",
      "-x509",
      "-noenc",
      "-subj",
      "/O=Acme/CN=Egress",
      "-keyout",
      "key",
      "-out",
      "cert",
      ...args,
    );
    return { cert: await readFile(join(cwd, "cert"), "utf8"), key: await readFile(join(cwd, "key"), "utf8") };
  }

  test.for([["-newkey", "rsa:2048"], curve("P-384")])("may have the key %s %s", async (key) => {
    const { cert, key: secret } = await supply(...key, ...usable);
    const loan = await openAuthorityIssuer({ cert: secret + cert, key: secret }, systemClock).loanFor("one");
    expect(loan.root).toBe(cert);
    expect(await verify(loan, Date.now() + hourMs)).toBe("leaf: OK\n");
  });

  test.for<[string, () => Promise<KeyPair>]>([
    ["in PEM", () => Promise.resolve({ cert: "", key: "" })],
    ["not the certificate's", async () => ({ ...(await open()).root, key: (await open()).root.key })],
    ["not RSA, P-256 or P-384", () => supply("-newkey", "ed25519", ...usable)],
    ["not self-signed", async () => (await open()).issuer.loanFor("one")],
    ["CA:TRUE", () => supply(...curve("P-256"), ...usable, "-addext", "basicConstraints=CA:FALSE")],
    ["allows no intermediate", () => createAuthority(systemClock)],
    ["keyCertSign", () => supply(...curve("P-256"))],
    ["its life ends", () => supply(...curve("P-256"), ...usable, "-days", "1")],
  ])("is refused with the reason: %s", async ([reason, make]) => {
    const root = await make();
    expect(() => openAuthorityIssuer(root, systemClock)).toThrow(reason);
  });
});
