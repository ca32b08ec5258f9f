import { constants, existsSync } from "node:fs";
import type { Finding } from "../../resources/progress.ts";
import { canAccess } from "../host/programs.ts";

/** Whether this process may try KVM, and if not, why. With `mayUseKvm` off, the device is not even looked at. */
export function checkKvm(mayUseKvm: boolean, device = "/dev/kvm"): Finding {
  const lacking = (detail: string, remedy: string): Finding => ({ topic: "KVM", verdict: "warning", detail, remedy });
  if (!mayUseKvm) return lacking("SPACE_KVM is off.", "Unset SPACE_KVM to use KVM where there is one.");
  if (!existsSync(device)) {
    return lacking(
      `There is no ${device}.`,
      "Turn on virtualization in the firmware, or nested virtualization for this VM, then load kvm_intel or kvm_amd. In a container, pass the device in.",
    );
  }
  if (!canAccess(device, constants.R_OK | constants.W_OK)) {
    return lacking(`This user may not open ${device}.`, "Run `sudo usermod -aG kvm $USER`, and log in again.");
  }
  return { topic: "KVM", verdict: "ok", detail: `${device} is open to this user.` };
}
