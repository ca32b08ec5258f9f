import { z } from "zod";

export const Port = z.int().min(1).max(65535);

/** A name, or `*.` and a name, which stands for one or more labels before it. */
export const HostPattern = z.string().min(1).max(253);

export const NetworkRule = z.strictObject({
  host: HostPattern.optional().describe("A name, `*.` and a name, or `*` for the public internet."),
  cidr: z.string().max(43).optional().describe("Matches connections to literal addresses. Bytes pass untouched."),
  ports: z.array(Port).min(1).max(64).optional().describe("80 and 443 by default."),
  protocol: z.enum(["HTTP", "TCP"]).optional().describe("HTTP, with or without TLS, is inspected. TCP is not."),
  methods: z.array(z.string()).min(1).max(16).optional().describe("Any by default."),
  paths: z.array(z.string()).min(1).max(64).optional().describe("Any by default. `*` stands for any characters."),
});
export type NetworkRule = z.infer<typeof NetworkRule>;

export const Network = z.strictObject({
  allow: z.array(NetworkRule).max(256).optional().describe("What no rule allows is denied."),
});
export type Network = z.infer<typeof Network>;

/** Where a guest asked to connect. `host` is the name that it looked up, or else a literal address. */
export interface Destination {
  host: string;
  port: number;
}
