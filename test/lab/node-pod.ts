import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Manifest } from "../chart/helm.ts";

export interface PodInLab {
  /** The spec of the chart's pod. */
  spec: Manifest;
  image: { User: string; Env: string[]; Entrypoint: string[] };
  /** What the kubelet would fill in, by `fieldPath`. */
  fields: Record<string, string>;
  /** What it would read from Secrets, by `key`. */
  secrets: Record<string, string>;
}

const allCapabilities = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT
  SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP`
  .split(/\s+/)
  .map((name) => `CAP_${name}`);

/**
 * Does a kubelet's work for one pod, since a kubelet is too heavy for the lab. It writes a runc bundle for each
 * container into `folder`, which is /pod in the lab, and returns the script that runs them on the image at /image.
 * Volumes other than host paths are the folders under /pod/volumes, which the caller may fill.
 */
export async function writePod(folder: string, pod: PodInLab): Promise<string> {
  const { containers, volumes, securityContext } = pod.spec;
  for (const container of containers) {
    await mkdir(join(folder, container.name), { recursive: true });
    await writeFile(join(folder, container.name, "config.json"), JSON.stringify(runtimeSpec(container, pod)));
  }
  return [
    ...volumes.map((volume) => `mkdir -p ${sourceOf(volume)}`),
    `chgrp -R ${securityContext.fsGroup} /pod/volumes`,
    "chmod -R g+rwX /pod/volumes",
    "chmod g+s /pod/volumes/*",
    ...containers.map(({ name }) => `runc run --bundle /pod/${name} ${name} &`),
    "wait",
  ].join("\n");
}

function sourceOf({ name, hostPath }: Manifest): string {
  return hostPath?.path ?? `/pod/volumes/${name}`;
}

function runtimeSpec(container: Manifest, { spec, image, fields, secrets }: PodInLab) {
  const security = { ...spec.securityContext, ...container.securityContext };
  const [uid, gid] = image.User.split(":").map(Number);
  const capabilities = security.privileged ? allCapabilities : [];
  const lookUp = ({ fieldRef, secretKeyRef }: Manifest) =>
    fieldRef ? fields[fieldRef.fieldPath] : secrets[secretKeyRef.key];
  const variables = container.env.map(({ name, value, valueFrom }) => `${name}=${value ?? lookUp(valueFrom)}`);
  const mounts = container.volumeMounts.map(({ name, mountPath, readOnly }) => ({
    destination: mountPath,
    source: sourceOf(spec.volumes.find((volume) => volume.name === name)),
    options: ["rbind", readOnly ? "ro" : "rw"],
  }));
  return {
    ociVersion: "1.0.2",
    root: { path: "/image", readonly: security.readOnlyRootFilesystem === true },
    process: {
      args: [...image.Entrypoint, ...container.args],
      env: [...image.Env, ...variables],
      cwd: "/",
      user: { uid: security.runAsUser ?? uid, gid: security.runAsGroup ?? gid, additionalGids: [security.fsGroup] },
      noNewPrivileges: security.allowPrivilegeEscalation === false,
      capabilities: { bounding: capabilities, effective: capabilities, permitted: capabilities },
    },
    mounts: [
      { destination: "/proc", type: "proc", source: "proc" },
      { destination: "/dev", type: "tmpfs", source: "tmpfs", options: ["nosuid", "mode=755"] },
      { destination: "/dev/pts", type: "devpts", source: "devpts", options: ["newinstance", "ptmxmode=0666"] },
      { destination: "/sys", type: "sysfs", source: "sysfs", options: [security.privileged ? "rw" : "ro"] },
      ...mounts,
    ],
    linux: {
      namespaces: ["pid", "ipc", "mount"].map((type) => ({ type })),
      // A privileged container is given the host's devices.
      devices: security.privileged
        ? [{ path: "/dev/kvm", type: "c", major: 10, minor: 232, fileMode: 0o660, gid: 104 }]
        : [],
      resources: { devices: [{ allow: security.privileged === true, access: "rwm" }] },
    },
  };
}
