/** Unlike `Promise.all`, it leaves nothing running when one part fails, so their files can then be closed or removed. */
export async function together(...parts: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(parts);
  await Promise.all(parts);
}
