import { execFile, spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { installKubeTools } from "./kube-tools.ts";

export type TestCluster = Awaited<ReturnType<typeof startCluster>>;

const projectRoot = join(import.meta.dirname, "../..");

/** A real etcd and kube-apiserver on loopback, with the committed CRDs. There are no kubelets. */
export async function startCluster({ collectGarbage = false } = {}) {
  const tools = await installKubeTools();
  const folder = await mkdtemp(join(tmpdir(), "space-kube-"));
  const [port, etcdPort, peerPort] = await freePorts(3);
  const url = `https://127.0.0.1:${port}`;
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const kubeconfig = join(folder, "kubeconfig");
  const caFile = join(folder, "apiserver.crt");
  const token = randomUUID();
  const running = new Map<string, ReturnType<typeof startProgram>>();

  const start = (name: string, flags: Record<string, unknown>) =>
    running.set(name, startProgram(join(tools, name), flags, folder));

  /** Runs in the project's root. Gives stdout, or rejects with stderr. */
  function kubectl(args: string[], input = ""): Promise<string> {
    return new Promise((resolve, reject) => {
      const all = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(folder, "kubectl")}`, ...args];
      const child = execFile(join(tools, "kubectl"), all, { cwd: projectRoot }, (error, stdout, stderr) =>
        error ? reject(new Error(stderr || error.message)) : resolve(stdout),
      );
      // It may exit without reading.
      child.stdin?.on("error", () => {}).end(input);
    });
  }

  async function startApiServer() {
    start("kube-apiserver", {
      "etcd-servers": etcdUrl,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "endpoint-reconciler-type": "none",
      "secure-port": port,
      "cert-dir": folder,
      "token-auth-file": "tokens.csv",
      "authorization-mode": "RBAC",
      "allow-privileged": true,
      "service-cluster-ip-range": "10.0.0.0/24",
      "service-account-issuer": url,
      "service-account-key-file": "accounts.key",
      "service-account-signing-key-file": "accounts.key",
    });
    try {
      await retryUntil(Date.now() + 180_000, () => kubectl(["get", "--raw", "/readyz"]));
    } catch (cause) {
      const logs = [...running].map(([name, program]) => `${name}:\n${program.logTail()}`);
      throw new Error(`The API server did not become ready.\n${logs.join("\n")}`, { cause });
    }
  }

  async function stop() {
    await Promise.all([...running.values()].map((program) => program.kill()));
    await rm(folder, { recursive: true, force: true });
  }

  try {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    await writeFile(join(folder, "accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));
    await writeFile(join(folder, "tokens.csv"), `${token},admin,admin,system:masters\n`);
    await writeKubeconfig(kubeconfig, { server: url, "certificate-authority": caFile }, token);
    start("etcd", {
      "data-dir": "etcd",
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": `http://127.0.0.1:${peerPort}`,
      "initial-advertise-peer-urls": `http://127.0.0.1:${peerPort}`,
      "initial-cluster": `default=http://127.0.0.1:${peerPort}`,
    });
    await startApiServer();
    await kubectl(["apply", "-f", "crds"]);
    await kubectl(["wait", "--for=condition=Established", "--timeout=120s", "-f", "crds"]);
    if (collectGarbage) {
      const controllers = "garbage-collector-controller";
      start("kube-controller-manager", { kubeconfig, controllers, "leader-elect": false, "secure-port": 0 });
    }
  } catch (error) {
    await stop();
    throw error;
  }

  async function restartApiServer() {
    await running.get("kube-apiserver")?.kill();
    await startApiServer();
  }

  return { url, token, caFile, kubeconfig, folder, kubectl, restartApiServer, stop };
}

export function writeKubeconfig(path: string, cluster: Record<string, unknown>, token: string): Promise<void> {
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  };
  return writeFile(path, JSON.stringify(config));
}

/** Benchmarks start this cluster too, and Vitest's own waiting works only inside a test. */
async function retryUntil(deadlineMs: number, attempt: () => Promise<unknown>): Promise<void> {
  try {
    await attempt();
  } catch (error) {
    if (Date.now() >= deadlineMs) throw error;
    await sleep(1000);
    await retryUntil(deadlineMs, attempt);
  }
}

function startProgram(file: string, flags: Record<string, unknown>, cwd: string) {
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const child = spawn(file, args, { cwd, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.on("data", (chunk: Buffer) => (log = (log + chunk.toString()).slice(-4096)));
  const closed = once(child, "close").catch((error: Error) => (log += error.message));
  return {
    logTail: () => log,
    async kill() {
      // With watches open, the API server takes over a minute to act on SIGTERM.
      child.kill("SIGKILL");
      await closed;
    },
  };
}

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
