import type { Logger } from "pino";
import type { Clock } from "../../../resources/clock.ts";
import type { Kubernetes } from "../../../storage/kubernetes/client.ts";
import type { ResourceStore } from "../../../storage/store/store.ts";

export interface UninstallOptions {
  kube: Kubernetes;
  store: ResourceStore;
  namespace: string;
  /** The chart's full name. */
  prefix: string;
  /** The Helm release's name, as its pods are labelled. */
  instance: string;
  /** If false, a live plain sandbox makes the uninstall refuse. */
  mayEndSandboxes: boolean;
  /** Whether the blob store outlasts the uninstall. If not, a session makes it refuse. */
  blobsStay: boolean;
  /** How long each wait may last. */
  stepSeconds: number;
  clock: Clock;
  logger: Logger;
  signal: AbortSignal;
}
