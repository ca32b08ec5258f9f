import { once } from "node:events";
import { connect, type ConnectionOptions } from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { reach } from "./support/cluster.ts";
import { inRelease, readSecret, readyPods, type Pod } from "./support/release.ts";

const accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

async function reachPod({ address }: Pod, port: number) {
  const forward = await reach(address, port);
  onTestFinished(forward.close);
  return forward;
}

describe("a node's port", () => {
  /**
   * Under TLS 1.3 a client hears of its refusal only after its own handshake, so this waits for the node to speak.
   * It uses bare TLS, since an HTTP/2 session of Node's that gets an alert then emits neither `error` nor `close`.
   */
  async function isAnswered(pod: Pod, identity: ConnectionOptions): Promise<boolean> {
    const [{ port }, { "ca.crt": ca }] = await Promise.all([reachPod(pod, 7443), readSecret("api-tls")]);
    const server = { host: "127.0.0.1", port, ca, servername: "node.space.internal", ALPNProtocols: ["h2"] };
    const socket = connect({ ...server, ...identity });
    onTestFinished(() => void socket.destroy());
    await once(socket, "secureConnect");
    return new Promise((resolve) => {
      socket.on("data", () => resolve(true));
      for (const event of ["error", "close"]) socket.on(event, () => resolve(false));
    });
  }

  async function answers(secret?: string): Promise<boolean[]> {
    const files = secret === undefined ? {} : await readSecret(secret);
    const identity = { cert: files["tls.crt"], key: files["tls.key"] };
    return Promise.all((await readyPods("node")).map((pod) => isAnswered(pod, identity)));
  }

  test("answers the API's certificate", async () => expect(await answers("api-tls")).toEqual([true, true]));
  test("answers the controller's", async () => expect(await answers("controller-tls")).toEqual([true, true]));
  test("refuses a caller with no certificate", async () => expect(await answers()).toEqual([false, false]));
  test("refuses a node's own certificate", async () => expect(await answers("node-tls")).toEqual([false, false]));
});

test.each([
  { role: "api", component: "api", port: 9090, metric: /^space_coordination_up\S* 1$/m },
  { role: "controller", component: "controller", port: 9090, metric: /^# TYPE space_controller_\w+ /m },
  { role: "node", component: "node", port: 9090, metric: /^space_node_vms\S* \d/m },
  { role: "supervisor", component: "node", port: 9091, metric: /^space_supervisor_machines\S* [1-9]/m },
] as const)("each $role serves its metrics", async ({ component, port, metric }) => {
  const pods = await readyPods(component);
  expect(pods).toHaveLength(2);
  for (const pod of pods) {
    const { url } = await reachPod(pod, port);
    await expect.poll(async () => (await fetch(`${url}/metrics`)).text()).toMatch(metric);
  }
});

test("a node's own token opens no Secret, Credential or sign-in", async () => {
  const [{ name }] = await readyPods("node");
  const script = `
    const token = require("node:fs").readFileSync("${accountFolder}/token", "utf8");
    const ask = (path) => fetch("https://kubernetes.default.svc" + path, { headers: { authorization: "Bearer " + token } });
    Promise.all(process.argv.slice(1).map(ask)).then((replies) => console.log(replies.map(({ status }) => status).join()));`;
  const kinds = ["sandboxes", "credentials", "sandboxsignins"].map((plural) => `/apis/space.dev/v1alpha1/${plural}`);
  const secrets = ["space/secrets/space-egress-ca", "default/secrets/any"].map((path) => `/api/v1/namespaces/${path}`);
  const command = [
    "env",
    `NODE_EXTRA_CA_CERTS=${accountFolder}/ca.crt`,
    "node",
    "--eval",
    script,
    ...kinds,
    ...secrets,
  ];
  expect(await inRelease("exec", name, "-c", "agent", "--", ...command)).toBe("200,403,403,403,403\n");
});

test("the agent has no privileges, and the supervisor neither a token nor this machine's KVM", async () => {
  const [{ name }] = await readyPods("node");
  const shell = (container: string, script: string) =>
    inRelease("exec", name, "-c", container, "--", "sh", "-c", script);
  expect(await shell("agent", "id -u; grep CapEff /proc/1/status")).toMatch(/^65532\nCapEff:\s+0+\n$/);
  expect(await shell("supervisor", "find /dev /run -name kvm -o -name token; echo $SPACE_KVM")).toBe("off\n");
});
