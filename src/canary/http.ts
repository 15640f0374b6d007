import { setTimeout as sleep } from "node:timers/promises";
import { type Dispatcher, getGlobalDispatcher } from "undici";
import { backoffMs } from "../lib/backoff.js";

const TRIES = 7;
const MAX_WAIT_MS = 30_000;

const untimed: Pick<Dispatcher, "dispatch"> = {
  dispatch: (request, handler) =>
    getGlobalDispatcher().dispatch({ ...request, headersTimeout: 0, bodyTimeout: 0 }, handler),
};

/** Waits until its signal ends it. Plain `fetch` gives up after five minutes, and a model can take longer. */
export const fetchUntimed: typeof fetch = (input, init) =>
  fetch(input, { ...init, dispatcher: untimed as RequestInit["dispatcher"] });

/** Posts, and backs off while the server says that it did not take the request: 429 or 503. */
export async function postPatiently(
  url: string,
  body: string | Uint8Array,
  options: { headers: Record<string, string>; signal: AbortSignal },
): Promise<Response> {
  for (let tries = 1; ; tries++) {
    const response = await fetchUntimed(url, { method: "POST", body, ...options });
    if ((response.status !== 429 && response.status !== 503) || tries === TRIES) return response;
    await response.body?.cancel();
    const askedMs = 1000 * Number.parseFloat(response.headers.get("retry-after") ?? "");
    const waitMs = askedMs >= 0 ? askedMs : backoffMs(tries - 1, { firstMs: 750, maxMs: MAX_WAIT_MS, jitter: 2 / 3 });
    await sleep(Math.min(waitMs, MAX_WAIT_MS), undefined, { signal: options.signal });
  }
}
