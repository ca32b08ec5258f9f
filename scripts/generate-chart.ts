import { z } from "zod";
import { ChartValues } from "./chart-values.ts";
import { generateCrds } from "./generate-crds.ts";

/** The content of each generated file of the Helm chart, by its path from the project's root. */
export function generateChartFiles(): Record<string, string> {
  // A chart can read only its own files, so it holds a copy of the CRDs.
  const crds = Object.entries(generateCrds()).map(([path, crd]): [string, string] => [
    `charts/space/files/${path}`,
    crd,
  ]);
  const schema = z.toJSONSchema(ChartValues, { target: "draft-7", io: "input" });
  return { ...Object.fromEntries(crds), "charts/space/values.schema.json": `${JSON.stringify(schema, null, 2)}\n` };
}
