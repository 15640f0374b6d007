import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { needShared } from "../../test/support/tools.js";
import { groupBy } from "../lib/group.js";
import { readOtlp } from "./otlp.js";
import { splitTrace } from "./trace.js";

const root = await needShared("recorded OTLP samples", "otel-samples");
const folders = root ? readdirSync(root).filter((name) => !name.includes(".")) : [];

function load(folder) {
  const expected = JSON.parse(readFileSync(join(root, folder, "expected.json"), "utf8"));
  const spans = readdirSync(join(root, folder))
    .filter((name) => /^\d/.test(name))
    .flatMap((name) => {
      const bytes = readFileSync(join(root, folder, name));
      const batch = readOtlp(
        expected.contentEncoding ? gunzipSync(bytes) : bytes,
        name.endsWith("pb") ? "protobuf" : "json",
      );
      expect(batch.rejected).toBe(0);
      return batch.spans;
    });
  // As the store keeps them.
  return { expected, spans: JSON.parse(JSON.stringify(spans)) };
}

function partsOf(spans) {
  const parts = [...groupBy(spans, (span) => span.traceId)].flatMap(([traceId, own]) => {
    const links = own.map((span) => span.link).filter(Boolean);
    return splitTrace(
      own,
      spans.filter((span) => span.traceId !== traceId && links.includes(span.link)),
    );
  });
  return parts.sort((a, b) => a.startMs - b.startMs);
}

test.skipIf(!root)("all eleven recordings are read", () => {
  expect(folders).toHaveLength(11);
});

describe.each(folders)("%s", (folder) => {
  test("gives its calls, conversation and final text", () => {
    const { expected, spans } = load(folder);
    const parts = partsOf(spans);
    const calls = parts.flatMap((part) => part.calls);
    expect(
      calls.map(({ tool, args = null, ok, result = null }) => ({ tool, args, ok, ...(ok && { result }) })),
    ).toEqual(expected.calls);
    expect(parts).toHaveLength(["fastmcp-python", "langchain-traceloop-bare"].includes(folder) ? 3 : 1);
    const last = parts.at(-1);
    expect(last.namedBy === "conversation" ? last.name : null).toBe(expected.conversationId);
    expect(last.reply ?? null).toBe(expected.finalText);
    expect(last.failed).toBe(false);
    if (!/mcp|bare/.test(folder)) expect(last.agentEnded).toBe(true);
    if (!/mcp/.test(folder)) expect(calls.map((call) => call.toolCallId)).toEqual(["call_1", "call_2", "call_3"]);
  });

  test("gives the same in any order, repeated or not, and the same agent from any share of its spans", () => {
    const { spans } = load(folder);
    const whole = partsOf(spans);
    const shuffled = fc.shuffledSubarray(spans, { minLength: spans.length });
    fc.assert(
      fc.property(shuffled, fc.shuffledSubarray(spans), (all, some) => {
        expect(partsOf([...some, ...all])).toEqual(whole);
        // There, client and server are two services, and the server's span may come alone.
        if (folder !== "fastmcp-python") for (const part of partsOf(some)) expect(part.agent).toBe(whole[0].agent);
      }),
      { seed: 1, numRuns: 25 },
    );
  });

  test("keeps no prompt", () => {
    expect(JSON.stringify(load(folder).spans)).not.toMatch(/Please refund my order|You are a support agent/);
  });
});
