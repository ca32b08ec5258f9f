import type { Size } from "../../../resources/size.ts";
import { kernelArguments } from "../engine.ts";

/** An emulated guest cannot measure its clock on a busy host, so it is told the host's rate. */
export type Accelerator = { type: "kvm" } | { type: "tcg"; tscKhz: number };

export const qemuProgram = "/usr/bin/qemu-system-x86_64";

/**
 * The plainest model that reaches x86-64-v2, which current Python wheels need; richer ones halve the speed.
 * Without `arat`, an idle guest burns 4% of a core on timer interrupts.
 */
export const emulatedCpu = "qemu64,+arat,+ssse3,+sse4.1,+sse4.2,+popcnt,+cx16";

/** Rises with any change to the devices or to the emulated CPU, since no earlier snapshot would load. */
export const layoutVersion = 1;

export const bareMachine = [
  ...["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-nic", "none"],
  ...["-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"],
];

/** QEMU's command line. Paths are those inside the jail. There is no balloon: it punches holes in shared memory files. */
export function qemuArguments(accelerator: Accelerator, size: Size, start: "boot" | "restore"): string[] {
  const memory = start === "boot" ? "mem-path=/vm/memory,share=on" : "mem-path=/vm/snapshot-memory,share=off";
  return [
    ...bareMachine,
    ...["-M", "microvm,acpi=on,rtc=on,pit=on,pic=on,memory-backend=ram", "-rtc", "clock=vm"],
    ...(accelerator.type === "kvm"
      ? ["-accel", "kvm", "-cpu", "host"]
      : ["-accel", "tcg,tb-size=128", "-cpu", emulatedCpu]),
    ...["-smp", String(size.cpu), "-m", `${size.memoryMiB}M`],
    ...["-object", `memory-backend-file,id=ram,size=${size.memoryMiB}M,${memory}`],
    // A saved device state has no configuration section, so none may be expected.
    ...["-global", "virtio-mmio.force-legacy=false", "-global", "migration.send-configuration=off"],
    ...["-kernel", "/vm/kernel", "-initrd", "/vm/initramfs", "-append", commandLine(accelerator).join(" ")],
    ...drive("tools", "readonly=on"),
    ...drive("root", "readonly=on"),
    // The disk dies with the VM, so flushing it to the host's disk would buy nothing.
    ...drive("disk", "cache=unsafe"),
    ...["-device", "virtio-serial-device,id=serial,max_ports=2"],
    ...["-chardev", "socket,id=link,path=/vm/sockets/link,server=on,wait=off"],
    ...["-device", "virtserialport,id=port,chardev=link,name=space.link"],
    ...["-qmp", "unix:/vm/sockets/qmp,server=on,wait=off", "-serial", "stdio"],
    ...(start === "restore" ? ["-incoming", "defer", "-S"] : []),
  ];
}

function drive(name: string, options: string): string[] {
  return [
    ...["-drive", `id=${name},file=/vm/${name},format=raw,if=none,file.locking=off,${options}`],
    ...["-device", `virtio-blk-device,id=${name}-device,drive=${name}`],
  ];
}

function commandLine(accelerator: Accelerator): string[] {
  const common = [...kernelArguments, "reboot=t"];
  if (accelerator.type === "kvm") return common;
  // Address randomisation defeats the emulator's cache of translated code, and more than doubles the cost of a spawn.
  return [...common, "tsc=reliable", `tsc_early_khz=${accelerator.tscKhz}`, "no_timer_check", "norandmaps"];
}
