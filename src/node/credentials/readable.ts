import { isNamed, without, type Field } from "../gateway/http/message.ts";
import { codings } from "./codings.ts";

/** Keeps a host from answering in a form that cannot be searched. Most requests need no change. */
export function readableRequest(fields: Field[], claimBrotli: () => boolean): Field[] {
  const isReadable = (item: string) => {
    const name = item.replace(/;.*/, "").trim().toLowerCase();
    return name === "br" ? claimBrotli() : name === "" || name === "identity" || codings.has(name);
  };
  return without(fields, ["sec-websocket-extensions"]).map((field) => {
    const items = isNamed(field, "accept-encoding") ? field[1].split(",") : [];
    return items.every(isReadable) ? field : [field[0], items.filter(isReadable).join().trim() || "identity"];
  });
}
