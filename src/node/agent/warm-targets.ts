import { sizeFor, type Size } from "../../resources/size.ts";
import type { TemplateSpec } from "../../resources/template.ts";

/**
 * How many VMs of which size a node keeps warm. Templates are served in order for as long as their VMs fit in the
 * node's memory, so that no template can exhaust it by asking.
 */
export function warmTargets(templates: Pick<TemplateSpec, "resources" | "warmPool">[], capacity: Size) {
  let freeMiB = capacity.memoryMiB;
  return templates.flatMap(({ resources, warmPool }) => {
    const size = sizeFor(resources);
    const count = Math.min(warmPool, Math.floor(freeMiB / size.memoryMiB));
    if (count === 0 || size.cpu > capacity.cpu || size.diskMiB > capacity.diskMiB) return [];
    freeMiB -= count * size.memoryMiB;
    return [{ size, count }];
  });
}
