/** The results of `work` in the order of `items`, with up to `width` under way. None is left running at the end. */
export async function* ahead<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  width: number,
  work: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const started: Promise<Result>[] = [];
  try {
    for await (const item of items) {
      started.push(awaitedLater(work(item)));
      const oldest = started.length >= width ? started.shift() : undefined;
      if (oldest) yield await oldest;
    }
    for (let oldest = started.shift(); oldest; oldest = started.shift()) yield await oldest;
  } finally {
    await Promise.allSettled(started);
  }
}

/** Keeps a failure from counting as unhandled before its turn comes. */
export function awaitedLater<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => undefined);
  return promise;
}

export async function gather<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** `Promise.all` for lists of any length. */
export function mapAll<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  return gather(ahead(items, 8, work));
}
