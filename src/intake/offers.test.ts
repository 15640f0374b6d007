import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { jsonBody, runsOf, span, tool } from "../../test/support/otlp.js";
import { readOtlp } from "./otlp.js";

const MODEL = { "gen_ai.operation.name": "chat" };
const read = (attributes) => readOtlp(jsonBody(span(1, attributes)), "json").spans[0];
const list = (...texts) => ({ arrayValue: { values: texts.map((stringValue) => ({ stringValue })) } });
const defined = (name) => ({ type: "function", name, description: "A secret plan", parameters: { name: "no tool" } });

test.each([
  ["GenAI", { "gen_ai.tool.definitions": JSON.stringify([defined("a"), { type: "web_search" }, defined("b")]) }],
  ["Vercel", { "ai.prompt.tools": list(JSON.stringify(defined("a")), JSON.stringify(defined("b"))) }],
  [
    "OpenInference",
    {
      "llm.tools.0.tool.json_schema": JSON.stringify({ type: "function", function: defined("a") }),
      "llm.tools.1.tool.json_schema": JSON.stringify({ toolSpec: { name: "b" } }),
    },
  ],
  ["Gemini", { "llm.tools.0.tool.json_schema": JSON.stringify({ function_declarations: ["a", "b"].map(defined) }) }],
  ["Traceloop", { "llm.request.functions.0.name": "a", "llm.request.functions.1.name": "b" }],
  ["our SDKs", { "writewatch.run.tools": '["a","b","a"]' }],
])("keeps the names of the tools on offer, and no more: %s", (_, attributes) => {
  const kept = read({ ...MODEL, ...attributes });
  expect(kept.offers).toEqual(["a", "b"]);
  expect(JSON.stringify(kept)).not.toContain("secret");
});

test.each(['[{"name":"a"},{"na', "__REDACTED__", "[REDACTED]", "<not serializable>", "[]"])(
  "definitions such as %s give no name and no gap",
  (text) => {
    const kept = read(tool("a", { id: 1 }, { "gen_ai.tool.definitions": text }));
    expect([kept.offers, kept.gaps, kept.call.args]).toEqual([undefined, undefined, { id: 1 }]);
  },
);

test("real frameworks offer tools under the names that their calls have", () => {
  const folder = new URL("../../test/recordings/", import.meta.url);
  const listing = readdirSync(folder).flatMap((file) => {
    if (!file.endsWith(".gz")) return [];
    const runs = runsOf(readOtlp(gunzipSync(readFileSync(new URL(file, folder))), "protobuf").spans);
    const offers = runs.flatMap(({ parts }) => parts.flatMap((part) => part.offers ?? []));
    if (offers.length === 0) return [];
    expect(offers, file).toEqual(expect.arrayContaining(runs.flatMap(({ calls }) => calls.map((call) => call.tool))));
    return file;
  });
  expect(listing).toHaveLength(8);
});
