import type { Rate } from "./coordination.ts";

export interface Bucket {
  tokens: number;
  atMs: number;
}

/** The bucket after an attempt to take a token, and how long to wait if there was none. No bucket is a full one. */
export function takeToken(before: Bucket | undefined, { perSecond, burst }: Rate, nowMs: number) {
  const earned = before ? (Math.max(nowMs - before.atMs, 0) * perSecond) / 1000 : 0;
  const tokens = Math.min((before?.tokens ?? burst) + earned, burst);
  const waitMs = tokens >= 1 ? 0 : Math.ceil(((1 - tokens) * 1000) / perSecond);
  const bucket: Bucket = { tokens: waitMs === 0 ? tokens - 1 : tokens, atMs: nowMs };
  return { bucket, waitMs };
}
