import type { Resource } from "../../resources/kind.ts";

/** Something that whoever looks after an object should hear of. */
export interface Notice {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

/** Returns at once and never throws. It may drop a notice: status holds the truth. */
export type Announce = (about: Resource, notice: Notice) => void;
