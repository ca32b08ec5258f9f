import type { Guest } from "../../../../protocol/guest.ts";
import { isStreamed } from "../../../../protocol/rpc/service.ts";

type Explain = (error: unknown) => Promise<unknown>;

/** The same guest, but each failure of a call, or of the stream that it gave, is replaced by its explanation. */
export function explaining(guest: Guest, explain: Explain): Guest {
  return new Proxy(guest, {
    get(target, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== "function") return member;
      return async (...args: unknown[]) => {
        try {
          const reply: unknown = await Reflect.apply(member, target, args);
          const hasItems = typeof reply === "object" && reply !== null && isStreamed(reply);
          return hasItems ? { ...reply, items: explainingItems(reply.items, explain) } : reply;
        } catch (error) {
          throw await explain(error);
        }
      };
    },
  });
}

async function* explainingItems(items: AsyncIterable<unknown>, explain: Explain): AsyncGenerator {
  try {
    yield* items;
  } catch (error) {
    throw await explain(error);
  }
}
