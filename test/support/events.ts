import type { GatewayEvent } from "../../src/resources/event.ts";

const at = "2030-01-01T00:00:00.000Z";

export function allowed(host: string) {
  const message = `Reached ${host}.`;
  return { type: "egress.allowed", at, message, host, port: 443, inspected: true } satisfies GatewayEvent;
}

export function denied(host: string) {
  const message = `Denied ${host}.`;
  return {
    type: "egress.denied",
    at,
    message,
    host,
    port: 443,
    reason: "NoRule",
    rule: { host },
  } satisfies GatewayEvent;
}

export function signInRequired(credential: string) {
  const url = "https://space.test/v1/sign-in/token";
  const flow = { host: "api.test", port: 443 };
  return { type: "signin.required", at, message: `Sign in at ${url}`, ...flow, credential, url } satisfies GatewayEvent;
}
