import { randomBytes } from "node:crypto";
import { expect } from "vitest";
import type { GuestClient } from "../../src/clients/sdk/guest-client.ts";

/** Each line that it is sent adds to its counter. It answers with all that it holds, which is nowhere but in its memory. */
const program = `
import hashlib, json, os, socket, sys
seed = os.urandom(1 << 20)
buffer = bytearray(seed) * int(sys.argv[1])
for offset in range(0, len(buffer), 4096):
    buffer[offset:offset + 4] = offset.to_bytes(4, "big")
counter = 0
server = socket.create_server(("127.0.0.1", 7777))
print("ready", flush=True)
while True:
    with server.accept()[0] as client:
        step = int(client.makefile().readline())
        counter += step
        buffer[len(buffer) // 2] = counter % 256
        digest = hashlib.md5(buffer).hexdigest()
        client.sendall(json.dumps({"pid": os.getpid(), "counter": counter, "buffer": digest}).encode())
`;

export interface Witness {
  pid: number;
  counter: number;
  /** A digest. */
  buffer: string;
  /** The marker, then a line for each time that the counter was raised. */
  file: string;
}

/** Starts a Python process with a counter and a buffer, and writes a file that nothing syncs. Both hold the marker. */
export async function plantWitness(guest: GuestClient, bufferMiB = 64): Promise<Witness & { marker: string }> {
  const marker = `marker-${randomBytes(16).toString("hex")}`;
  const { id } = await guest.processes.start({ command: ["python3", "-c", program, String(bufferMiB), marker] });
  for await (const event of guest.processes.output(id, { fromStart: true })) {
    expect(event.type).toBe("stdout");
    break;
  }
  const witness = await ask(guest, 0, `echo ${marker} > witness`);
  // Not enumerable, so that the result can be compared with what `readWitness` gives.
  return Object.defineProperty(witness, "marker", { value: marker }) as Witness & { marker: string };
}

export function readWitness(guest: GuestClient): Promise<Witness> {
  return ask(guest, 0, "true");
}

/** Raises the counter, which changes the buffer too, and appends to the file. */
export function advanceWitness(guest: GuestClient): Promise<Witness> {
  return ask(guest, 1, "echo $(wc -l < witness) >> witness");
}

async function ask(guest: GuestClient, step: number, first: string): Promise<Witness> {
  const script = `${first}; exec 3<>/dev/tcp/127.0.0.1/7777; echo ${step} >&3; cat <&3; echo; cat witness`;
  const result = await guest.exec({ command: ["bash", "-ec", script] });
  expect(result, result.stderr).toMatchObject({ exitCode: 0 });
  const [state, ...file] = result.stdout.split("\n");
  return { ...JSON.parse(state), file: file.join("\n") };
}
