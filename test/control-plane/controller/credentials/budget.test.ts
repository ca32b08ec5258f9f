import { expect, test } from "vitest";
import { withinBudget } from "../../../../src/control-plane/controller/loans/budget.ts";

const supply = { state: "ready", value: "x".repeat(16_000) } as const;
const loansOf = (tenant: string, length: number) =>
  Array.from({ length }, () => ({ tenant, loan: { name: "a", hosts: ["a.test"], supply } }));

test("a tenant that wants too much of a node's loans leaves a modest one all of its own, and gets the rest", () => {
  const entries = withinBudget([...loansOf("greedy", 2000), ...loansOf("modest", 100)]);
  const readyOf = (name: string) => entries.filter(({ tenant, loan }) => tenant === name && loan.supply === supply);
  expect(readyOf("modest")).toHaveLength(100);
  expect(readyOf("greedy")).toHaveLength(292);
});
