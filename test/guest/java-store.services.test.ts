import { execFile } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:https";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { JavaStore } from "../../src/guest/network/java-store.ts";
import { installPackages } from "../../src/node/host/packages.ts";
import { createTestCa } from "../support/mock-hosts.ts";
import { scratchFolder } from "../support/scratch.ts";

await installPackages({ "default-jdk-headless": "javac" }, { say() {}, step: (_title, work) => work(() => {}) });
const run = async (program: string, ...args: string[]) => (await promisify(execFile)(program, args)).stdout;

const source = `class Fetch {
  public static void main(String[] args) throws Exception {
    System.out.write(new java.net.URI(args[0]).toURL().openStream().readAllBytes());
    System.out.flush();
  }
}`;

it("has Java trust the public roots and the newest root, and not the one before", async () => {
  const [folder, former, ca] = [await scratchFolder(), await createTestCa(), await createTestCa()];
  const server = createServer(await ca.issue(["127.0.0.1"]), (_, response) => response.end("hello"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const [path, program] = [join(folder, "roots.jks"), join(folder, "Fetch.java")];
  await writeFile(program, source);
  const url = `https://127.0.0.1:${server.address().port}`;
  const fetchByJava = () => run("java", `-Djavax.net.ssl.trustStore=${path}`, program, url);

  const store = new JavaStore(path, rootCertificates.join("\n"));
  store.setLast(former.cert);
  await expect(fetchByJava()).rejects.toThrow("PKIX path building failed");
  store.setLast(ca.cert);
  expect(await fetchByJava()).toBe("hello");
  const listed = await run("keytool", "-list", "-keystore", path, "-storepass", "changeit");
  expect(listed.match(/trustedCertEntry/g)).toHaveLength(rootCertificates.length + 1);
});
