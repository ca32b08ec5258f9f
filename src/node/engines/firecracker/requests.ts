import type { Size } from "../../../resources/size.ts";
import { kernelArguments } from "../engine.ts";

// Paths here are relative to the jail's root. A snapshot records them and drives cannot be moved on a load, so they
// are the same in every jail.

export const vsockSocket = "vsock.sock";

export interface DriveLimits {
  mebibytesPerSecond: number;
  operationsPerSecond: number;
}

export type Request = [path: string, body: object];

/** Rises with any change to the devices that a snapshot taken before it could not run with. */
export const layoutVersion = 1;

const commandLine = [...kernelArguments, "reboot=k", "pci=off", "i8042.noaux", "i8042.nomux", "space.link=vsock"];

/** The PUTs that boot a guest, in order. None makes a network device. */
export function bootRequests(size: Size, limits: DriveLimits): Request[] {
  const rate_limiter = {
    bandwidth: { size: limits.mebibytesPerSecond * 1024 * 1024, refill_time: 1000 },
    ops: { size: limits.operationsPerSecond, refill_time: 1000 },
  };
  const drive = (name: string, is_read_only: boolean): Request => [
    `/drives/${name}`,
    { drive_id: name, path_on_host: name, is_root_device: false, is_read_only, rate_limiter },
  ];
  return [
    ["/machine-config", { vcpu_count: size.cpu, mem_size_mib: size.memoryMiB, track_dirty_pages: true }],
    ["/boot-source", { kernel_image_path: "kernel", initrd_path: "initramfs", boot_args: commandLine.join(" ") }],
    drive("tools", true),
    drive("root", true),
    drive("disk", false),
    ["/vsock", { guest_cid: 3, uds_path: vsockSocket }],
    ["/actions", { action_type: "InstanceStart" }],
  ];
}

/**
 * Dirty-page tracking is not part of a snapshot, so each load asks for it again. The guest resumes in the same call,
 * and is never paused without a snapshot being taken: in 1.16, that leaves vsock waiting for a reset that never comes.
 */
export const loadRequest: Request = [
  "/snapshot/load",
  {
    snapshot_path: "snapshot-state",
    mem_backend: { backend_type: "File", backend_path: "snapshot-memory" },
    track_dirty_pages: true,
    resume_vm: true,
  },
];

export const createRequest: Request = [
  "/snapshot/create",
  { snapshot_type: "Diff", snapshot_path: "state", mem_file_path: "memory" },
];
