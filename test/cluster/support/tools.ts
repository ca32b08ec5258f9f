import { stderrProgress } from "../../../src/clients/cli/progress.ts";
import { installPackages } from "../../../src/node/host/packages.ts";
import { isRoot } from "../../../src/node/host/programs.ts";
import { installCondaTools, installKubeTools } from "../../support/kube-tools.ts";

export const seaweedfsVersion = "4.09";

const imagePackages = {
  buildah: "buildah",
  mmdebstrap: "mmdebstrap",
  "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
  gcc: "gcc",
  "libc6-dev": "/usr/include/stdio.h",
};

const nodePackages = {
  containerd: "containerd",
  runc: "runc",
  "containernetworking-plugins": "/usr/lib/cni/ptp",
  conntrack: "conntrack",
  iproute2: "ip",
  iptables: "iptables",
  socat: "socat",
};

/** The folder that holds helm, coredns and weed. */
export function installAddOns(): Promise<string> {
  return installCondaTools(["kubernetes-helm=4.2.0", "coredns=1.8.4", `seaweedfs=${seaweedfsVersion}`]);
}

/** Installs all that the image's build and the cluster need. */
export async function installTools(): Promise<void> {
  if (!isRoot()) throw new Error("The test cluster makes namespaces and cgroups, so run this as root.");
  await installPackages({ ...imagePackages, ...nodePackages }, stderrProgress());
  await searchPath();
}

/** A PATH with all of the cluster's programs. */
export async function searchPath(): Promise<string> {
  return [await installKubeTools(), await installAddOns(), "/usr/sbin:/usr/bin:/sbin:/bin"].join(":");
}
