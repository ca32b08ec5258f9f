import { toError } from "../resources/errors.ts";

/** What has been started, to be stopped in reverse. One step's failure does not spare the others. */
export class Teardown {
  readonly #steps: (() => unknown)[] = [];

  add(step: () => unknown): void {
    this.#steps.push(step);
  }

  /** Gives the failures. */
  async run(): Promise<Error[]> {
    const failures: Error[] = [];
    for (const step of this.#steps.splice(0).reverse()) {
      try {
        await step();
      } catch (error) {
        failures.push(toError(error));
      }
    }
    return failures;
  }
}
