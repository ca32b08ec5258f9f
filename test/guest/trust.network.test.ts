import { X509Certificate } from "node:crypto";
import { createServer } from "node:https";
import { afterAll, expect, it } from "vitest";
import { sh } from "../node/engines/steps.ts";
import { openLocalNode } from "../support/local-node.ts";
import { createTestCa } from "../support/mock-hosts.ts";

const node = await openLocalNode();
const vm = await node.vms.restore(node.flavour);
afterAll(() => vm.destroy().then(node.close));

const bundle = "/etc/ssl/certs/ca-certificates.crt";
const countRoots = async () => Number(await sh(vm, `grep -c 'BEGIN CERT' ${bundle}`));
const publicRoots = await countRoots();

const ca = await createTestCa();
const identity = { hostname: "box", env: { TOKEN: "mine", AWS_CA_BUNDLE: "/mine.pem" }, user: "user" };
await vm.configure(identity, { rootCertificate: ca.cert, placeholders: { TOKEN: "held", OTHER: "too" } });

/** A test double of the gateway, which dials nothing and shows a certificate under the root. */
const paths = [];
const server = createServer(await ca.issue(["a.test"]), (request, response) => {
  paths.push(request.url);
  response.end();
});
vm.serveEgress((_to, stream) => server.emit("connection", stream));

it("gives new commands the placeholders over the sandbox's variables, and replaces them as a whole", async () => {
  expect(await sh(vm, "echo $TOKEN $OTHER")).toBe("held too\n");
  await vm.configureEgress({ placeholders: { NEW: "one" } });
  expect(await sh(vm, "echo $TOKEN $OTHER $NEW")).toBe("mine one\n");
});

it("lets a sandbox's own choice of roots win", async () => {
  expect(await sh(vm, "echo $AWS_CA_BUNDLE")).toBe("/mine.pem\n");
});

it("adds the root to the public ones, once", async () => {
  await vm.configure(identity, { rootCertificate: ca.cert, placeholders: {} });
  expect([publicRoots > 100, await countRoots()]).toEqual([true, publicRoots + 1]);
});

it("points Java to a store that holds it", async () => {
  const store = Buffer.from(await sh(vm, "sudo sh -c 'base64 \"${JAVA_TOOL_OPTIONS#*=}\"'"), "base64");
  expect(store.includes(new X509Certificate(ca.cert).raw)).toBe(true);
});

it.each([
  ["curl", "env -i curl -sS URL"],
  ["git", "env -i git ls-remote URL"],
  [
    "python",
    `env -i python3 -c 'import ssl, socket; s = ssl.create_default_context().wrap_socket(socket.create_connection(("a.test", 443)), server_hostname="a.test"); s.send(b"GET /python HTTP/1.0\\r\\n\\r\\n"); s.recv(1)'`,
  ],
  ["node", `sudo node -e 'require("https").get("URL", (reply) => reply.resume())'`],
])("is trusted by %s, even with the variables gone or under sudo", async (name, command) => {
  await sh(vm, command.replace("URL", `https://a.test/${name}`));
  expect(paths.at(-1)).toContain(`/${name}`);
});

it("keeps the root through update-ca-certificates, and can then replace it", async () => {
  // Going through every public root is slow under emulation.
  await sh(vm, "sudo sed -i '3,$d' /etc/ca-certificates.conf && sudo update-ca-certificates");
  await sh(vm, `test ! -L ${bundle} && curl -sS https://a.test`);

  const next = await createTestCa();
  const before = await countRoots();
  await vm.configureEgress({ rootCertificate: next.cert, placeholders: {} });
  const [roots, forNode] = [await sh(vm, `cat ${bundle}`), await sh(vm, "cat $NODE_EXTRA_CA_CERTS")];
  expect([roots.includes(ca.cert), roots.includes(next.cert), forNode]).toEqual([false, true, next.cert]);
  expect(await countRoots()).toBe(before);
});
