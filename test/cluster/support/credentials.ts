// Credentials and their Secrets, as kubectl makes them.
import { apiVersion } from "../../../src/resources/kind.ts";
import { kubectl } from "./cluster.ts";

const apply = (manifest: object) => kubectl(["apply", "--filename=-"], JSON.stringify(manifest));
const labels = { "space.test/credential": "true" };

/** A Secret that has opted in to `hosts`. */
export async function applySecret(name: string, hosts: string[], value: string): Promise<void> {
  const metadata = { name, labels, annotations: { "space.dev/hosts": hosts.join(",") } };
  await apply({ apiVersion: "v1", kind: "Secret", metadata, stringData: { value } });
}

/** Its value is in the Secret of the same name. */
export async function applyCredential(name: string, spec: object): Promise<void> {
  await apply({
    apiVersion,
    kind: "Credential",
    metadata: { name },
    spec: { secretRef: { name, key: "value" }, ...spec },
  });
}

export async function deleteCredentials(): Promise<void> {
  await kubectl(["delete", "credentials.space.dev", "--all"]);
  await kubectl(["delete", "secrets", `--selector=${Object.keys(labels)[0]}`]);
}
