import { execFile } from "node:child_process";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { installCondaTools } from "../support/kube-tools.ts";
import { packageRoot } from "../support/server.ts";

export const chart = "charts/space";
export const image = { repository: "example.test/space" };

/** A rendered object of any kind, as untyped as whatever else is parsed. */
export type Manifest = ReturnType<typeof JSON.parse>;

/** Gives stdout, or rejects with stderr. It can reach only the cluster of `kubeconfig`. */
export async function helm(args: string[], values: object | undefined, kubeconfig = "/dev/null"): Promise<string> {
  const program = join(await installCondaTools(["kubernetes-helm=4.2.0"]), "helm");
  return new Promise((resolve, reject) => {
    const all = [...args, ...(values ? ["--values=-"] : []), `--kubeconfig=${kubeconfig}`];
    const child = execFile(program, all, { cwd: packageRoot }, (error, stdout, stderr) =>
      error ? reject(new Error(stderr + stdout)) : resolve(stdout),
    );
    // It may exit without reading.
    child.stdin?.on("error", () => {}).end(JSON.stringify({ image, ...values }));
  });
}

export function renderText(values: object = {}, { release = "space", namespace = "space", from = chart } = {}) {
  return helm(["template", release, from, `--namespace=${namespace}`], values);
}

export async function render(...args: Parameters<typeof renderText>) {
  // Kubernetes reads YAML 1.1.
  const documents = parseAllDocuments(await renderText(...args), { version: "1.1" });
  const all: Manifest[] = documents.map((document) => document.toJS()).filter(Boolean);
  const find = (kind: string, suffix: string) =>
    all.find((each) => each.kind === kind && each.metadata.name.endsWith(`-${suffix}`));
  const pods: Manifest[] = all.flatMap((each) => (each.kind === "Pod" ? each : ((each.spec ?? each).template ?? [])));
  const containers: Manifest[] = pods.flatMap((pod) => pod.spec.containers);
  const container = (name: string) => containers.find((each) => each.name === name);
  return {
    all,
    find,
    pods,
    containers,
    container,
    /** As the process sees it. A variable that comes from a Secret is given as its reference. */
    env: (name: string) => Object.fromEntries(container(name).env.map(variable)),
  };
}

function variable({ name, value, valueFrom }: Manifest): [string, unknown] {
  // The kubelet turns $$ into $, and expands $(NAME).
  const expanded = value?.replace(/\$\$|\$\([^)]*\)/g, (found: string) => (found === "$$" ? "$" : "EXPANDED"));
  return [name, expanded ?? valueFrom.secretKeyRef ?? valueFrom];
}
