import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../test/support/cli.js";
import { rulesOf } from "../../test/support/judging.js";
import { openLiveRules } from "./live-rules.js";
import { loadRules, readDomainRules, readRuleFiles } from "./rule-files.js";

const policy = (id) => `policies:\n  - checks:\n      - id: ${id}\n        require: true\n`;
const idsOf = (rules) => rules.summaries.filter(({ file }) => file).map(({ id }) => id);

describe("a mistake is named by file, line and column", () => {
  test.each([
    ["polices: []", '1:1: unknown key "polices". Did you mean "policies"?'],
    ["let:\n  a: { one: t, wher: {} }", '2:16: unknown key "wher". Did you mean'],
    ["let:\n  total: 1\n  b: >-\n    1 +\n    totl", '5:5: unknown name "totl". Did you mean "total"?'],
    ["let:\n  a: 'sise([])'", '2:7: unknown function "sise". Did you mean "size"?'],
    ["let:\n  a: 1 + * 2", "2:10: not a valid expression"],
    ["let:\n  a: b\n  b: a", '3:6: "a" is defined by way of itself'],
    ["functions:\n  f(x): f(x)", "2:9: f() is defined by way of itself"],
    ["let:\n  a: round()", "2:6: round() takes 1 or 2"],
    ["let:\n  a: calls.first().arguments", '2:20: unknown field "arguments"'],
    ["let:\n  a: now.matches('(')", "2:10:"],
    ["let:\n  a: [run.id]", "2:7: a YAML list holds literals"],
    [
      "policies:\n  - for: t\n    checks:\n      - { id: a, expect: { status: solved } }",
      '4:36: unknown name "solved". For the text',
    ],
    ["policies:\n  - checks:\n      - id: a", "3:9: expected exactly one of: expect, require, forbid"],
    [`${policy("a")}      - { id: a, forbid: false }`, '5:9: the id "a" is already used at rules.yaml:3'],
    ["contracts:\n  t:\n    within: 5", "3:13: contracts.t.within: expected a duration"],
    ["a: [", "1:"],
  ])("%j", (text, message) => {
    expect(() => rulesOf(text)).toThrow(`rules.yaml:${message}`);
  });
});

describe("a rules folder", () => {
  test("is read as a ConfigMap mounts it, without cases or dot files", () => {
    const dir = folderWith({
      "..v1/a.yaml": policy("a"),
      "sub/b.yml": policy("b"),
      "a.test.yaml": "x",
      ".c.yaml": "x",
    });
    symlinkSync("..v1", join(dir, "..data"));
    symlinkSync("..data/a.yaml", join(dir, "a.yaml"));
    symlinkSync("..", join(dir, "sub/loop"));
    expect(readRuleFiles(dir).map(({ path }) => path)).toEqual(["a.yaml", "sub/b.yml"]);
  });

  test("holds what it includes, once, and each domain gets its own", () => {
    const including = (id) => `include: [../shared]\n${policy(id)}`;
    const dir = folderWith({
      "shared/s.yaml": policy("s"),
      "one/a.yaml": including("a"),
      "one/b.yaml": including("b"),
    });
    const rules = readDomainRules(dir, ["one", "two"]);
    expect(rules.get("one").files.map(({ path }) => path)).toEqual(["a.yaml", "b.yaml", "../shared/s.yaml"]);
    expect(idsOf(rules.get("two"))).toEqual([]);
    expect(idsOf(readDomainRules(join(dir, "shared"), ["two"]).get("two"))).toEqual(["s"]);
  });

  test.each(["\r\n", "\r"])("is the same set with a byte order mark and lines that end in %j", (end) => {
    const [clean, saved] = [policy("a"), `\uFEFF${policy("a").replaceAll("\n", end)}`].map((text) =>
      loadRules(folderWith({ "a.yaml": text })),
    );
    expect([saved.version, saved.summaries]).toEqual([clean.version, clean.summaries]);
    expect(clean.summaries.at(-1)).toMatchObject({ file: "a.yaml", line: 3, text: "id: a\nrequire: true" });
  });

  test("is reloaded, and a broken edit keeps the last good set", async () => {
    const dir = folderWith({ "a.yaml": policy("first") });
    const adopted = [];
    const book = await openLiveRules(
      dir,
      pino({ level: "silent" }),
      async (rules) => void adopted.push(...idsOf(rules)),
      10,
    );
    onTestFinished(() => book.stop());

    writeFileSync(join(dir, "a.yaml"), "policies: 3");
    await expect.poll(() => book.reloadError).toContain("a.yaml:1:11");
    rmSync(dir, { recursive: true });
    await expect.poll(() => book.reloadError).toContain("cannot be read");
    mkdirSync(dir);
    await expect.poll(() => book.reloadError).toContain("no longer holds");
    expect(idsOf(book.current)).toEqual(["first"]);

    writeFileSync(join(dir, "a.yaml"), policy("second"));
    await expect.poll(() => idsOf(book.current)).toEqual(["second"]);
    expect([book.reloadError, adopted]).toEqual([undefined, ["first", "second"]]);
  });
});
