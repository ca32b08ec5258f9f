import { expect, test } from "vitest";
import { parseManifests } from "../../../src/clients/cli/manifests/parse.ts";
import { mergePatchBetween } from "../../../src/resources/merge-patch.ts";
import { sizeFor } from "../../../src/resources/size.ts";

const head = "apiVersion: space.dev/v1alpha1\nkind: Sandbox\nmetadata:\n  name: hello\n";
const yaml = `${head}spec:\n  env: {GREETING: señor}\n`;
const rule = `${head}spec:\n  network:\n    allow:\n      - `;
const object = {
  apiVersion: "space.dev/v1alpha1",
  kind: "Sandbox",
  metadata: { name: "hello" },
  spec: { env: { GREETING: "señor" } },
};

const parse = (text: string | Buffer) => parseManifests(Buffer.from(text), "app.yaml").map(({ manifest }) => manifest);

test.each<[string, string | Buffer]>([
  ["plain YAML", yaml],
  ["a byte order mark and CRLF", `\ufeff${yaml.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${yaml}`, "utf16le")],
  ["empty documents", `---\n# nothing\n---\n${yaml}---\n`],
  ["a field with no value", `${yaml}  resources:\n`],
  ["a comment, and then a file with a byte order mark", `# first\n---\n\ufeff${yaml}`],
  ["JSON indented with tabs", JSON.stringify(object, null, "\t")],
  ["a JSON array", JSON.stringify([object])],
  ["kubectl's List", JSON.stringify({ apiVersion: "v1", kind: "List", items: [object] })],
])("%s gives the same manifest", (_, text) => {
  expect(parse(text)).toEqual([
    { ...object, spec: { ...object.spec, template: "base", captureOutput: false, ttlSeconds: 3600 } },
  ]);
});

test("a field at any depth whose lines are commented out is not set", () => {
  const [{ spec }] = parse(`${head}spec:\n  network:\n    allow:\n      # - host: a.test\n  resources:\n    cpu:\n`);
  expect([spec.network, spec.resources]).toEqual([{}, {}]);
});

test.each(['{cpu: "1", memory: 1G}', "{cpu: 1000m, memory: 1024Mi}", "{cpu: 1.0, memory: 1073741824}"])(
  "resources: %s give the same guest as 1 and 1Gi",
  (resources) => {
    const [{ spec }] = parse(`${head}spec:\n  resources: ${resources}\n`);
    expect(sizeFor(spec.resources)).toEqual(sizeFor({ cpu: 1, memory: "1Gi" }));
  },
);

test("a manifest needs no spec", () => {
  expect(parse(head)[0]?.spec).toMatchObject({ template: "base" });
});

test.each<[string | Buffer, string]>([
  [`${yaml}  tll: 5\n`, "app.yaml:7: spec.tll: Unknown field"],
  [`${yaml}---\n${head}spec:\n  resources:\n    memory: lots\n`, "app.yaml:14: spec.resources.memory: Use a quantity"],
  [`${head}spec:\n  env:\n    PORT: 8080\n`, "app.yaml:7: spec.env.PORT: Must be text. Put it in quotes."],
  [`${head}spec:\n  command:\n    - sleep\n    - 5\n`, "app.yaml:8: spec.command.1: Must be text"],
  [head.replace("name: hello", "labels: {}"), "app.yaml:3: metadata.name: Missing"],
  [
    head.replace("Sandbox", "Pod"),
    "app.yaml:2: kind: Expected a manifest whose kind is Sandbox, Session, SandboxTemplate or Credential.",
  ],
  [`${head}kind: Sandbox\n`, "app.yaml:5: Map keys must be unique"],
  [Buffer.from(yaml, "latin1"), "app.yaml:6: This is not UTF-8 text"],
  [`${head}spec:\n  env:\n    EMPTY:\n`, "app.yaml:7: spec.env.EMPTY: Has no value"],
  [`${head}spec:\n  ttl\u200bSeconds: 5\n`, "app.yaml:6: spec.ttl\\u{200b}Seconds: Unknown field"],
  [`${head}spec:\n\tttlSeconds: 5\n`, "app.yaml:6: Tabs are not allowed"],
  [`${head}spec: &all\n  network: *all\n`, "app.yaml:6: spec.network.network: Unknown field"],
  [
    `${head}spec:\n  resources: {memory: 1GB}\n`,
    'app.yaml:6: spec.resources.memory: Use a quantity above zero with a unit, such as "512Mi"',
  ],
  [`${rule}host: *.a.test\n`, "app.yaml:8: *.a.test names no anchor. Put a value that starts with * in quotes."],
  [
    `${rule}{host: a.test, ports: [*]}\n`,
    "app.yaml:8: Alias cannot be an empty string. Put a value that starts with *",
  ],
  [`${rule}host: a.test\n        paths:\n        # - /v1/*\n`, "app.yaml:9: spec.network.allow.0.paths: Has no value"],
  [head.replace("kind: ", "kind:\u00a0"), "app.yaml:2: This line has a no-break space"],
  [
    `${head}spec:\n  resources: {memory: 1024}\n`,
    "app.yaml:6: spec.resources.memory: Use a quantity above zero with a unit",
  ],
  [`${head}spec:\n  resources: {cpu: 0.5}\n`, "app.yaml:6: spec.resources.cpu: Put a fraction in quotes."],
  [`${head}spec:\n  ttlSeconds: 10m\n`, "app.yaml:6: spec.ttlSeconds: Must be a number, with no quotes and no unit."],
  [`${head}spec:\n  env:\n    - {name: A, value: b}\n`, "app.yaml:6: spec.env: Must hold pairs"],
])("a mistake is named with its file, line and field (%#)", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test("a merge patch holds only what differs, and null for what is dropped", () => {
  const current = { env: { A: "1", B: "2" }, command: ["a", "b"], user: "root", warmPool: 1 };
  const desired = { env: { A: "1", C: "3" }, command: ["a"], warmPool: 1 };
  expect(mergePatchBetween(current, desired)).toEqual({ env: { B: null, C: "3" }, command: ["a"], user: null });
  expect(mergePatchBetween(current, structuredClone(current))).toEqual({});
});
