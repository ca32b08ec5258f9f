const units = ["Ki", "Mi", "Gi", "Ti"];

/** For a person to read, in the units of a quantity. */
export function formatBytes(bytes: number): string {
  const power = units.findLastIndex((_, index) => bytes >= 1024 ** (index + 1)) + 1;
  return `${Number((bytes / 1024 ** power).toFixed(1))}${units[power - 1] ?? ""}`;
}
