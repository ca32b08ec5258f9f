import { execFile } from "node:child_process";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { installCondaTools } from "../../support/kube-tools.ts";
import { mocks, openSandbox, root } from "./harness.ts";

const python = join(await installCondaTools(["python=3.13"]), "python3");

/** Python 3.13 verifies strictly by default. The chain that it was shown then goes to `openssl verify`. */
const script = `
import socket, ssl, subprocess, sys, tempfile, time
port, host, root = sys.argv[1:]
context = ssl.create_default_context(cadata=root)
assert context.verify_flags & ssl.VERIFY_X509_STRICT
connection = context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname=host)
with tempfile.TemporaryDirectory() as folder:
    for name, der in zip(["leaf", "intermediate", "root"], connection.get_verified_chain()):
        with open(f"{folder}/{name}", "w") as file: file.write(ssl.DER_cert_to_PEM_cert(der))
    slow_clock = str(int(time.time()) - 300)
    subprocess.run(["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-attime", slow_clock,
                    "-CAfile", "root", "-untrusted", "intermediate", "leaf"], cwd=folder, check=True)
`;

it.each(["a.test", `${"long".repeat(15)}.${"name".repeat(15)}.test`, "203.0.113.7"])(
  "mints a certificate for %s that passes strict checks",
  async (host) => {
    const { egress } = openSandbox({ rules: [] });
    const door = await mocks.listen(createServer((socket) => egress.accept({ host, port: 443 }, socket)));
    const { stdout } = await promisify(execFile)(python, ["-c", script, String(door.port), host, root.cert]);
    expect(stdout).toBe("leaf: OK\n");
  },
);
