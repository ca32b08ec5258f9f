import type { Clock } from "../../../resources/clock.ts";

// runsc 20240729 keeps a 400 µs timer running in each guest's kernel, which takes 3% of a core. A hundred idle guests
// would fill three. Linux can let a thread's timers run late, so on a crowded node the quiet guests' do.

const mostAwakePerCore = 4;
export const quietMs = 3000;
export const dozingSlackNs = 20_000_000;
/** Linux's default. */
export const awakeSlackNs = 50_000;

export interface Dozer {
  /** The guest is in use, so its timers must be on time. */
  rouse(): void;
  leave(): void;
}

/** Decides which of a node's guests doze. */
export class Dozing {
  private guests = 0;

  constructor(
    private readonly clock: Clock,
    private readonly cores: number,
  ) {}

  join(setSlack: (nanoseconds: number) => void): Dozer {
    let isDozing = false;
    let isQuiet = true;
    const update = () => {
      if (isDozing === (isQuiet && this.guests > mostAwakePerCore * this.cores)) return;
      isDozing = !isDozing;
      setSlack(isDozing ? dozingSlackNs : awakeSlackNs);
    };
    const look = () => {
      update();
      isQuiet = true;
      cancel = this.clock.after(quietMs, look);
    };
    let cancel = this.clock.after(quietMs, look);
    this.guests++;
    return {
      rouse() {
        isQuiet = false;
        update();
      },
      leave: () => {
        cancel();
        this.guests--;
        isDozing = isQuiet = false;
      },
    };
  }
}
