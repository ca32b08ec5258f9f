import type { RequestOptions } from "node:https";
import { delimiter } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { z } from "zod";
import { SpaceError, toError } from "../../resources/errors.ts";

const Headers = z.record(z.string(), z.string()).default({});

export interface Credentials {
  headers: Record<string, string>;
  tls: Pick<RequestOptions, "ca" | "cert" | "key" | "rejectUnauthorized" | "servername">;
}

export interface Cluster {
  server: URL;
  /** Reads files, and may run a login plugin, so keep the result for a while. */
  credentials(): Promise<Credentials>;
}

/** `kubeconfig` lists files as `KUBECONFIG` does. Without it: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
export function loadCluster(kubeconfig: string | undefined): Cluster {
  const config = new KubeConfig();
  try {
    if (kubeconfig === undefined) config.loadFromDefault();
    for (const path of kubeconfig?.split(delimiter).filter(Boolean) ?? []) {
      const part = new KubeConfig();
      part.loadFromFile(path);
      config.mergeConfig(part, Boolean(config.currentContext));
    }
  } catch (cause) {
    throw new SpaceError("setup_failed", `Could not read the kubeconfig: ${toError(cause).message}`, { cause });
  }

  const cluster = config.getCurrentCluster();
  // When the library finds no configuration at all, it makes up a cluster on plain HTTP.
  if (!cluster || !(cluster.server.startsWith("https:") || cluster.skipTLSVerify)) {
    throw new SpaceError("setup_failed", "Found no Kubernetes cluster with an https address. Set KUBECONFIG.");
  }
  if (cluster.proxyUrl) {
    throw new SpaceError("setup_failed", "The kubeconfig sets proxy-url, which SPACE does not support. Remove it.");
  }

  return {
    server: new URL(cluster.server),
    async credentials() {
      const options: RequestOptions = {};
      await config.applyToHTTPSOptions(options);
      const { ca, cert, key, rejectUnauthorized } = options;
      return {
        headers: Headers.parse(options.headers),
        tls: { ca, cert, key, rejectUnauthorized, servername: cluster.tlsServerName },
      };
    },
  };
}
