import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import * as https from "node:https";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Access } from "../../src/node/gateway/contract.ts";
import { run } from "../../src/node/host/run.ts";
import { placeholderOf } from "../../src/resources/credential.ts";
import { inTurn, timed, type Row } from "../report.ts";
import { memoryMiB } from "../server.ts";
import { host, withRig } from "./rig.ts";

const [secret, placeholder] = [randomBytes(30).toString("base64url"), placeholderOf("api")];
const injecting: Access = {
  rules: [{ host, ports: ["*"] }],
  credentials: [{ name: "api", hosts: [host], supply: { state: "ready", value: secret } }],
};
const mebibyte = randomBytes(2 ** 20);
const mebibytes = (count: number) => Readable.from(Array(count).fill(mebibyte));

export function gatewayRequests(): Promise<Row> {
  return withRig(async ({ mocks, folder, startGateway, startProgram }) => {
    const body = Buffer.alloc(1024, "answer ");
    const server = https.createServer(await mocks.ca.issue([host]), (request, response) => {
      response.statusCode = request.headers.authorization === `Bearer ${secret}` ? 200 : 401;
      response.end(body);
    });
    const { port } = await mocks.listen(server);
    const gateway = await startGateway(port, injecting);
    await writeFile(join(folder, "ca.pem"), mocks.ca.cert);
    const mitmproxy = await startProgram(
      "mitmdump",
      (own) => [
        ...[
          "--quiet",
          "--listen-host",
          "127.0.0.1",
          "--listen-port",
          `${own}`,
          "--mode",
          `reverse:https://${host}:${port}`,
        ],
        ...["--set", `confdir=${folder}`, "--set", `ssl_verify_upstream_trusted_ca=${join(folder, "ca.pem")}`],
        ...["--scripts", join(import.meta.dirname, "inject.py")],
      ],
      { PLACEHOLDER: placeholder, SECRET: secret, PYTHONDONTWRITEBYTECODE: "1" },
    );
    const [samples, baseline]: number[][] = [[], []];
    for (let round = 0; round < 6; round++) {
      baseline.push(await requestsPerSecond(mitmproxy));
      samples.push(await requestsPerSecond(gateway.port));
    }
    return {
      name: "Requests through the gateway, with TLS and injection",
      unit: "/s",
      samples: samples.slice(1),
      baseline: { name: "mitmproxy", samples: baseline.slice(1) },
      limit: 5,
      higherIsBetter: true,
    };
  });
}

async function requestsPerSecond(port: number): Promise<number> {
  const headers = ["-H", `Host: ${host}`, "-H", `Authorization: Bearer ${placeholder}`];
  const report = String(await run("wrk", ["-t1", "-c16", "-d3s", ...headers, `https://${host}:${port}/`]));
  const rate = Number(/Requests\/sec:\s*([\d.]+)/.exec(report)?.[1]);
  if (report.includes("Non-2xx") || !rate) throw new Error(`Requests failed:\n${report}`);
  return rate;
}

export function gatewayRelay(): Promise<Row> {
  return withRig(async ({ mocks, startGateway, startProgram }) => {
    const { port } = await mocks.listen(createServer((socket) => mebibytes(1024).pipe(socket)));
    const gateway = await startGateway(port, { rules: [{ host, ports: [port], protocol: "TCP" }], credentials: [] });
    const listen = (own: number) => `TCP-LISTEN:${own},bind=127.0.0.1,fork,reuseaddr`;
    const socat = await startProgram("socat", (own) => ["-b262144", listen(own), `TCP:127.0.0.1:${port}`]);
    const [samples, baseline] = await inTurn(
      () => downloadRate(gateway.port),
      () => downloadRate(socat),
      5,
    );
    return {
      name: "Untouched TCP through the gateway",
      unit: "MiB/s",
      samples,
      baseline: { name: "`socat -b262144`", samples: baseline },
      limit: 0.5,
      higherIsBetter: true,
    };
  });
}

async function downloadRate(port: number): Promise<number> {
  const socket = connect({ port, host: "127.0.0.1", onread: { buffer: Buffer.alloc(2 ** 20), callback: () => true } });
  const tookMs = await timed(() => once(socket, "end"));
  if (socket.bytesRead !== 2 ** 30) throw new Error(`The download gave ${socket.bytesRead} bytes.`);
  return 1024 / (tookMs / 1000);
}

export function gatewayMemory(): Promise<Row> {
  return withRig(async ({ mocks, root, startGateway }) => {
    const { port } = await mocks.serve(host, { handler: (_request, response) => mebibytes(1024).pipe(response) });
    const gateway = await startGateway(port, injecting);
    // Forgets the peak of its start.
    await writeFile(`/proc/${gateway.pid}/clear_refs`, "5");
    const beforeMiB = memoryMiB(gateway.pid, "status", "VmRSS");
    const headers = { Host: host, Authorization: `Bearer ${placeholder}` };
    const request = https.get({ host: "127.0.0.1", port: gateway.port, servername: host, ca: root, headers });
    const [response] = await once(request, "response");
    const startedAt = performance.now();
    let readMiB = 0;
    for await (const chunk of response) {
      readMiB += chunk.length / 2 ** 20;
      const aheadMs = (readMiB / 50) * 1000 - (performance.now() - startedAt);
      if (aheadMs > 10) await sleep(aheadMs);
    }
    if (readMiB !== 1024) throw new Error(`The download gave ${readMiB} MiB.`);
    const samples = [memoryMiB(gateway.pid, "status", "VmHWM") - beforeMiB];
    return {
      name: "Peak growth of the gateway in a 1 GiB download to a slow reader",
      unit: "MiB",
      samples,
      limit: 100,
    };
  });
}
