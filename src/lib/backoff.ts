export interface Backoff {
  firstMs: number;
  maxMs: number;
  /** What each wait is multiplied by. The default is 2. */
  factor?: number;
  /** The share of a wait, from 0 to 1, that is cut off at random, so that many senders do not come back together. */
  jitter?: number;
}

/** How long to wait when `failures` tries have failed before the one that just did. */
export function backoffMs(failures: number, { firstMs, maxMs, factor = 2, jitter = 0 }: Backoff): number {
  return Math.min(firstMs * factor ** failures, maxMs) * (1 - jitter * Math.random());
}
