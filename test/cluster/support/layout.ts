import { tmpdir } from "node:os";
import { join } from "node:path";

/** Everything that the cluster writes, logs included. Its name is fixed, so that any process can find the cluster. */
export const clusterFolder = join(tmpdir(), "space-cluster");
export const kubeconfig = join(clusterFolder, "kubeconfig");

export const nodeNames = ["node-1", "node-2"];

// These addresses exist only inside the cluster's network namespaces.
export const controlPlaneAddress = "10.200.0.1";
/** For mock hosts: one on the control plane's loopback, and one on each node's. */
export const outsideAddress = "10.201.0.1";
export const besideAddress = "10.201.0.2";
export const serviceCidr = "10.96.0.0/16";

export function networkOf(node: string) {
  const number = nodeNames.indexOf(node) + 1;
  if (number === 0) throw new Error(`There is no node ${node}.`);
  return { address: `10.200.0.1${number}`, mac: `02:00:00:00:00:0${number}`, podCidr: `10.244.${number}.0/24` };
}
