/** How slow set-up work tells a person what it is doing. */
export interface Progress {
  /** Shows `title` while `work` runs, then its outcome. `work` may report a line of detail now and then. */
  step<T>(title: string, work: (detail: (line: string) => void) => Promise<T>): Promise<T>;
  /** A lasting line. Outside a step the terminal is free, so a child such as sudo may prompt. */
  say(line: string): void;
}

/** One thing that `space doctor` checked. */
export interface Finding {
  topic: string;
  /** A `problem` stops sandboxes from running. A `warning` makes them slower or less safe. */
  verdict: "ok" | "warning" | "problem";
  detail: string;
  remedy?: string;
}
