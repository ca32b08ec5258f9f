import type { Logger } from "pino";
import { Counter, type Registry } from "prom-client";
import { errnoOf, toError } from "../resources/errors.ts";

/** The codes with which Node says that one connection has broken, or that its peer has spoken nonsense. */
const ofOneConnection =
  /^(ECONNRESET|ECONNABORTED|EPIPE|ETIMEDOUT|EPROTO|HPE_\w+|ERR_(HTTP2?|SOCKET|SSL|STREAM|TLS)_\w+|ERR_INVALID_(CHAR|HTTP_TOKEN)|ERR_UNESCAPED_CHARACTERS)$/;

/**
 * Guests' traffic is parsed in this process, so an error that nothing caught may be one guest's doing, and it could
 * repeat that after each restart. One that concerns a single connection therefore ends nothing else. After any other
 * the process's state is unknown, and `fail` must end it.
 */
export function watchUncaught(
  { logger, metrics }: { logger: Logger; metrics: Registry },
  fail: (error: Error) => void,
): void {
  const survived = new Counter({
    name: "space_uncaught_errors_total",
    help: "Errors of one connection that nothing caught, and that the process has outlived. Each is a bug.",
    registers: [metrics],
  });
  // A rejection that nothing handles arrives here too.
  process.on("uncaughtException", (thrown: unknown) => {
    const error = toError(thrown);
    const code = errnoOf(error);
    // Not the error itself: a parser attaches the bytes that it was reading, which may hold a secret.
    const report = { code, stack: error.stack };
    if (ofOneConnection.test(code ?? "")) {
      survived.inc();
      logger.error(report, "Nothing caught a connection's error");
    } else {
      logger.fatal(report, "Nothing caught an error");
      fail(error);
    }
  });
}
