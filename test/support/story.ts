// Tells a node about runs by hand, so that a test decides what arrives, in which order, and what is lost.
import { randomBytes } from "node:crypto";
import { expect, onTestFinished, vi } from "vitest";
import { setUpSource } from "../../src/capture/setup.js";
import { connectPostgres } from "../../src/store/db.js";
import { dropSlots, markSql } from "./capture.js";
import { freshDatabase } from "./postgres.js";
import { startNode } from "./service.js";

const hex = (bytes: number) => randomBytes(bytes).toString("hex");

/** A span as OTLP's JSON has it. Attributes that are no text or flag are sent as JSON text. */
function spanOf(
  { traceId, spanId = hex(8), parentSpanId = undefined, atMs = Date.now(), failed = false, service = "support" },
  attributes,
) {
  const anyValue = (value) =>
    typeof value === "boolean"
      ? { boolValue: value }
      : { stringValue: typeof value === "string" ? value : JSON.stringify(value) };
  const span = {
    traceId,
    spanId,
    parentSpanId,
    name: "span",
    startTimeUnixNano: `${atMs}000000`,
    endTimeUnixNano: `${atMs + 1}000000`,
    status: { code: failed ? 2 : 0 },
    attributes: Object.entries(attributes)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => ({ key, value: anyValue(value) })),
  };
  return { service, span };
}

/** One trace. `shared` are attributes for all its spans. */
export function trace(shared = {}, options = {}) {
  const [traceId, rootId] = [options.traceId ?? hex(16), hex(8)];
  const startMs = options.atMs ?? Date.now();
  const calls = [];
  return {
    traceId,
    calls,
    call(tool, args = {}, { result = {}, attributes = {}, ...more } = {}) {
      const spanId = hex(8);
      calls.push(spanId);
      const own = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.arguments": args ?? undefined,
        "gen_ai.tool.call.result": result,
        "writewatch.call.marked": true,
      };
      const where = { traceId, spanId, parentSpanId: rootId, atMs: startMs + calls.length, ...options, ...more };
      return { ...spanOf(where, { ...own, ...shared, ...attributes }), mark: markSql(`00-${traceId}-${spanId}-01`) };
    },
    /** The agent's span. */
    root(attributes = {}) {
      const own = { "gen_ai.operation.name": "invoke_agent", ...shared, ...attributes };
      const root = spanOf({ traceId, spanId: rootId, ...options, atMs: startMs }, own);
      root.span.endTimeUnixNano = `${startMs + calls.length + 2}000000`;
      return root;
    },
    /** The agent's span with the end signal. */
    end(expectedChanges = undefined) {
      return this.root({
        "writewatch.run.calls": calls,
        "writewatch.run.expectation": expectedChanges && { changes: expectedChanges },
      });
    },
  };
}

export async function send(node, spans, headers = {}) {
  const resourceSpans = spans.map(({ service, span }) => ({
    resource: { attributes: [{ key: "service.name", value: { stringValue: service } }] },
    scopeSpans: [{ spans: [span] }],
  }));
  const response = await fetch(`${node.url}/v1/traces`, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify({ resourceSpans }),
  });
  expect([response.status, await response.json()]).toEqual([200, {}]);
}

/** Waits until a run is as described, and gives it. */
export async function runLike(node, id, shape) {
  const read = () => node.get(`/api/v1/runs/${encodeURIComponent(id)}`);
  await expect.poll(read).toMatchObject(shape);
  return read();
}

/** A node that watches a new database with these tables. Both end with the test, or when `onEnd` says. */
export async function watchedNode(schema, { source = {}, ...settings } = {}, onEnd = onTestFinished) {
  const url = await freshDatabase();
  const database = connectPostgres(url);
  await database.script(schema);
  const sources = [{ name: "main", url, ...source }];
  await setUpSource(sources[0]);
  const node = await startNode({ sources, ...settings });
  onEnd(async () => {
    await Promise.all([node.stop(), database.close()]);
    await dropSlots(url);
  });
  await vi.waitUntil(() => node.sources.fence("main", 1000), { timeout: 60_000 });
  return { ...node, database, databaseUrl: url };
}
