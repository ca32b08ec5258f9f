import type { Socket } from "node:net";
import type { Duplex, Transform } from "node:stream";
import type { Clock } from "../../resources/clock.ts";
import type { Destination } from "../../resources/network.ts";
import { ignore, reset, wasReset } from "./http/streams.ts";
import type { Services } from "./scope.ts";

/** How long a host has to take the last bytes of a connection that no limit counts any more. */
const lingerMs = 30_000;

/** Four times what Node reads at once. All flows share it, since each read is copied out before the next. */
const readBuffer = Buffer.allocUnsafeSlow(256 * 1024);

/** Dials, and then passes bytes both ways untouched. `signal` matters only to the dial. */
export async function relay(
  guest: Duplex,
  to: Destination,
  { outbound, clock }: Services,
  signal: AbortSignal,
): Promise<void> {
  const callback = (length: number) => guest.writable && guest.write(Buffer.from(readBuffer.subarray(0, length)));
  const upstream: Socket = await outbound.connect(to, signal, { buffer: readBuffer, callback });
  guest.on("drain", () => upstream.resume());
  tie(guest, upstream.on("error", ignore), () => reset(guest), clock);
  upstream.on("end", () => (wasReset(upstream) ? upstream.destroy() : guest.end())).resume();
}

/** Joins two connections after an upgrade. What the upstream sends goes through `filter`. */
export function splice(guest: Duplex, upstream: Duplex, cut: () => void, clock: Clock, filter?: Transform): void {
  tie(guest, upstream, cut, clock);
  (filter ? upstream.pipe(filter.on("error", cut)) : upstream).pipe(guest);
  guest.once("close", () => filter?.destroy());
}

/** Sends the guest's bytes on, and makes a cut of either side a reset of the other. */
function tie(guest: Duplex, upstream: Duplex, cutGuest: () => void, clock: Clock): void {
  const isDone = (stream: Duplex) => stream.readableEnded && stream.writableEnded && !stream.errored;
  const onGuestClose = () => {
    if (!isDone(guest)) reset(upstream);
    else if (!upstream.destroyed)
      upstream.once(
        "close",
        clock.after(lingerMs, () => upstream.destroy()),
      );
  };
  if (guest.destroyed) {
    reset(upstream);
    return;
  }
  if (upstream.destroyed) {
    cutGuest();
    return;
  }
  guest.once("close", onGuestClose).pipe(upstream);
  upstream.once("close", () => {
    if (!isDone(upstream)) cutGuest();
  });
}
