// The gateway alone, for one sandbox, whose connections all go to one place. It tells its parent its port.
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { Duplex } from "node:stream";
import { pino } from "pino";
import { Registry } from "prom-client";
import { openGateway } from "../../src/node/gateway/open.ts";
import { openOutbound } from "../../src/protocol/outbound/open.ts";
import { systemClock } from "../../src/resources/clock.ts";

const [{ settings, authority, access, to }] = await once(process, "message");
const gateway = openGateway({
  outbound: openOutbound(settings),
  limits: { connections: 1e3, connectionsPerSecond: 1e6, requestsPerSecond: 1e6 },
  clock: systemClock,
  logger: pino(process.stderr),
  metrics: new Registry(),
});
gateway.signWith(authority);
const egress = gateway.open(() => undefined);
egress.apply(access);

/** Node has faster paths for a socket, which a stream over the link does not get. */
function plain(socket: Socket): Duplex {
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk, _encoding, done) => socket.write(chunk, done),
    writev: (parts, done) => socket.write(Buffer.concat(parts.map(({ chunk }) => chunk)), done),
    final: (done) => socket.end(done),
    destroy: (error, done) => (socket.destroy(), done(error)),
  });
  socket.on("data", (chunk) => stream.push(chunk) || socket.pause()).on("end", () => stream.push(null));
  socket.on("error", () => stream.destroy());
  return stream;
}

const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => egress.accept(to, plain(socket)));
server.listen(0, "127.0.0.1", () => process.send(server.address()));
process.once("disconnect", () => process.exit());
