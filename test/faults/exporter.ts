// Sends spans as an OTLP exporter would, in batches and until they are acknowledged, but also late and twice.
import { setTimeout as sleep } from "node:timers/promises";

const FLUSH_MS = 100;
const BATCH_SPANS = 1000;
const REQUEST_TIMEOUT_MS = 10_000;
/** Longer than `runs.grace`, after which the monitor judges what it has. */
const STRAGGLER_MS = 12_000;

export function otlpBody(spans) {
  const resource = { attributes: [{ key: "service.name", value: { stringValue: "support" } }] };
  return JSON.stringify({ resourceSpans: [{ resource, scopeSpans: [{ spans }] }] });
}

/** Whether a node acknowledged the body. An answer after which a real exporter would drop spans is thrown. */
export async function post(url: string, body: string) {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const answer = await fetch(`${url}/v1/traces`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
    signal,
  })
    .then(async (response) => `${response.status} ${await response.text()}`)
    .catch(() => undefined);
  if (answer === undefined || /^(429|503) /.test(answer)) return false;
  if (answer !== "200 {}") throw new Error(`spans were refused for good: ${answer}`);
  return true;
}

/** `routes` are functions that try to send a body once, and say whether it was acknowledged. */
export function startExporter(routes, signal: AbortSignal) {
  const counts = { spans: 0, repeated: 0, delayed: 0, retriedBatches: 0 };
  const sending = new Set();
  const refusals = [];
  let waiting = [];

  async function deliver(route, spans) {
    const body = otlpBody(spans);
    for (let tries = 0; !signal.aborted && !(await routes[route](body)); tries++) {
      if (tries === 0) counts.retriedBatches++;
      await sleep(Math.min(100 * 2 ** tries, 3000));
    }
  }

  const timer = setInterval(() => {
    const nowMs = Date.now();
    const due = waiting.filter(({ atMs }) => atMs <= nowMs);
    waiting = waiting.filter(({ atMs }) => atMs > nowMs);
    for (const route of Object.keys(routes)) {
      const spans = due.filter((entry) => entry.route === route).map(({ span }) => span);
      while (spans.length > 0) {
        const batch = deliver(route, spans.splice(0, BATCH_SPANS)).catch((error) => refusals.push(error.message));
        sending.add(batch);
        batch.then(() => sending.delete(batch));
      }
    }
  }, FLUSH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));

  return {
    counts,
    refusals,
    isIdle: () => waiting.length + sending.size === 0,
    add(span, route, random) {
      const luck = random();
      const delayMs = luck < 0.005 ? STRAGGLER_MS : luck < 0.2 ? random() * 3000 : 0;
      counts.spans++;
      if (delayMs > 0) counts.delayed++;
      waiting.push({ span, route, atMs: Date.now() + delayMs });
      if (random() >= 0.1) return;
      counts.repeated++;
      waiting.push({ span, route: route === "http" ? "kafka" : "http", atMs: Date.now() + random() * 5000 });
    },
  };
}
