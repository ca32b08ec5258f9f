import { BaseSequencer, type TestSpecification } from "vitest/node";

const isLast = ({ moduleId }: TestSpecification) => Number(moduleId.endsWith("/helm.cluster.test.ts"));

/** Vitest's own order, but for the file that uninstalls the release which the others use. */
export class HelmLast extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).sort((a, b) => isLast(a) - isLast(b));
  }
}
