import { join } from "node:path";
import { controlPlaneAddress, kubeconfig, networkOf } from "./layout.ts";
import { pauseImageName } from "./stand-ins.ts";

/** A node's configuration files. No score is lowered for the out-of-memory killer, since not every root may do that. */
export function nodeFiles(name: string, folder: string) {
  return {
    "containerd.toml": `
      version = 2
      disabled_plugins = ["io.containerd.internal.v1.opt"]
      [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "${pauseImageName}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        disable_hugetlb_controller = true
      [plugins."io.containerd.grpc.v1.cri".cni]
        bin_dir = "/usr/lib/cni"
        conf_dir = "${join(folder, "cni")}"`,
    "cni/pods.conflist": {
      cniVersion: "0.4.0",
      name: "pods",
      plugins: [
        { type: "ptp", ipam: { type: "host-local", subnet: networkOf(name).podCidr, routes: [{ dst: "0.0.0.0/0" }] } },
      ],
    },
    "kubelet.json": {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: "AlwaysAllow" },
      cgroupDriver: "cgroupfs",
      failCgroupV1: false,
      failSwapOn: false,
      oomScoreAdj: 0,
      clusterDNS: [controlPlaneAddress],
      clusterDomain: "cluster.local",
      resolvConf: "",
      volumePluginDir: "/var/lib/kubelet/volume-plugins",
      // The disk is the host's. However full it is, no pod is evicted, and no image goes that could not be pulled again.
      evictionHard: { "nodefs.available": "0%", "imagefs.available": "0%" },
      imageGCHighThresholdPercent: 100,
      // A container that a test kills comes back at once.
      featureGates: { KubeletCrashLoopBackOffMax: true },
      crashLoopBackOff: { maxContainerRestartPeriod: "5s" },
    },
    "kube-proxy.json": {
      apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
      kind: "KubeProxyConfiguration",
      clientConnection: { kubeconfig },
      mode: "iptables",
      oomScoreAdj: 0,
      // The size of the table is the host's own setting.
      conntrack: { maxPerCore: 0 },
    },
  };
}
