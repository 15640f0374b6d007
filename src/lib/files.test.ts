import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { z } from "zod";
import { folderWith } from "../../test/support/cli.js";
import { readAllJsonLines, readJsonLines } from "./files.js";
import { Json } from "./json.js";

const Line = z.object({ id: Json });
const fileOf = (content) => join(folderWith({ "runs.jsonl": content }), "runs.jsonl");

test.each([
  ["a BOM, CRLF and blank lines", '\uFEFF{"id":1}\r\n\r\n  \r\n{"id":"é"}\r\n'],
  ["CR alone", '{"id":1}\r{"id":"é"}\r'],
  ["no last line break", '{"id":1}\n{"id":"é"}'],
  ["gzip, whatever its name", gzipSync('{"id":1}\n{"id":"é"}\n')],
])("reads a file with %s", async (_, content) => {
  expect(await readAllJsonLines(fileOf(content), Line)).toEqual([{ id: 1 }, { id: "é" }]);
});

test("keeps every digit of a number that a double cannot hold", async () => {
  const file = fileOf('{"id":[9007199254740993,0.1,1e400,0.12345678901234567890123]}');
  expect(await readAllJsonLines(file, Line)).toEqual([
    { id: ["9007199254740993", 0.1, "1e400", "0.12345678901234567890123"] },
  ]);
});

test("names a bad line, and goes on with the rest", async () => {
  const lines = [];
  const deep = `{"id":${"[".repeat(100_000)}${"]".repeat(100_000)}}`;
  for await (const line of readJsonLines(fileOf(`\n{"id"\n{}\n${deep}\n{"id":5}`), Line))
    lines.push(line.error?.message ?? line.value);
  expect(lines).toEqual([
    expect.stringMatching(/runs\.jsonl:2: not JSON/),
    expect.stringMatching(/runs\.jsonl:3: id: /),
    expect.stringMatching(/runs\.jsonl:4: nested too deeply/),
    { id: 5 },
  ]);
});

test("a cut gzip file is an error, not a short read", async () => {
  const whole = gzipSync(Array.from({ length: 5000 }, (_, id) => JSON.stringify({ id })).join("\n"));
  await expect(readAllJsonLines(fileOf(whole.subarray(0, -100)), Line)).rejects.toThrow(
    "cannot be read: unexpected end of file",
  );
});
