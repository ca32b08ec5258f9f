import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { dirname, join } from "node:path";

const wheelName = "greeting-1.0-py3-none-any.whl";

const files = {
  "greeting.py": 'text = "hello from pip"\n',
  "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
  "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
  "greeting-1.0.dist-info/RECORD": "",
  "package/package.json": JSON.stringify({ name: "@example/greeting", version: "1.0.0" }),
  "package/index.js": 'module.exports = "hello from npm";\n',
};

/** A test double of a Python index and an npm registry, with one package each. Clients check both by their hashes. */
export function packageIndexDouble(folder: string): RequestListener {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  execFileSync("python3", ["-m", "zipfile", "-c", wheelName, "greeting.py", "greeting-1.0.dist-info"], { cwd: folder });
  const wheel = readFileSync(join(folder, wheelName));
  const tarball = execFileSync("tar", ["-cz", "package"], { cwd: folder });
  const link = `/${wheelName}#sha256=${createHash("sha256").update(wheel).digest("hex")}`;
  const integrity = `sha512-${createHash("sha512").update(tarball).digest("base64")}`;

  return (request, response) => {
    const host = request.headers.host ?? request.headers[":authority"];
    const dist = { tarball: `https://${host}/greeting-1.0.0.tgz`, integrity };
    const versions = { "1.0.0": { ...JSON.parse(files["package/package.json"]), dist } };
    const [type, body] =
      {
        "/simple/greeting/": ["text/html", `<!DOCTYPE html><a href="${link}">${wheelName}</a>`],
        [`/${wheelName}`]: ["application/octet-stream", wheel],
        "/@example%2fgreeting": ["application/json", JSON.stringify({ "dist-tags": { latest: "1.0.0" }, versions })],
        "/greeting-1.0.0.tgz": ["application/octet-stream", tarball],
      }[request.url ?? ""] ?? [];
    response.writeHead(body ? 200 : 404, { "content-type": type ?? "text/plain" }).end(body);
  };
}

/** Run in a guest, each prints "hello from" and the installer's name. */
export const installs = {
  pip: (origin: string) => `set -e; cd $(mktemp -d)
    pip install -q --disable-pip-version-check --no-cache-dir --target . --index-url ${origin}/simple greeting
    python3 -c 'import greeting; print(greeting.text)'`,
  npm: (origin: string) => `set -e; cd $(mktemp -d)
    npm install --loglevel=error --no-audit --no-update-notifier --cache .cache --registry ${origin} @example/greeting >&2
    node -p 'require("@example/greeting")'`,
};
