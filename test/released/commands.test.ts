// A release's commands, flags and rule files, in today's command line.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LONG, needShared } from "../support/tools.js";
import { lost, schemaBreaks, substance } from "./compare.js";
import { type Build, cli, helpOf, jsonLines, needReleases, printed, TODAY } from "./releases.js";

/** The entries of one section of a help text, each as its term and its description. */
function section(help: string, title: string) {
  const text = help.match(new RegExp(`^${title}:\\n((?: .*\\n)+)`, "m"))?.[1] ?? "";
  return text
    .replace(/\n {3,}/g, "\t")
    .split("\n")
    .filter(Boolean)
    .map((line) => line.trim().split(/ {2,}|\t/))
    .map(([term, ...words]) => ({ term, description: words.join(" ") }));
}

/** What a script can rely on in a command's help. The names of values, and the prose, may change. */
function usageIn(help: string) {
  const flags = section(help, "Options").flatMap(({ term, description }) => {
    const usage = {
      value: term.match(/[<[]/)?.[0],
      choices: description
        .match(/choices: ((?:"[^"]*",? ?)+)/)?.[1]
        .match(/"[^"]*"/g)
        .sort(),
      default: description.match(/default: ("[^"]*"|[\d.]+)[,)]/)?.[1],
      variables: description.match(/WRITEWATCH_\w+/g)?.sort(),
    };
    // A flag may gain a default or a variable, so what it lacks is left out.
    const known = JSON.parse(JSON.stringify({ ...usage, value: usage.value ?? "none" }));
    return term.match(/(?<=^| )-[\w-]+/g).map((flag) => [flag, known]);
  });
  const operands = help.split("\n")[0].replace(/\[(options|command)\]/g, "");
  return {
    flags: Object.fromEntries(flags),
    operands: operands.match(/[<[][^>\]]*[>\]]/g)?.map((operand) => operand.replace(/[\w-]+/, "")) ?? [],
  };
}

/** Compares a command and all below it. Gives the names of those that it looked at, with what each has lost. */
async function compareHelp(release: Build, words: string[]): Promise<[string, string[]][]> {
  const [was, is] = await Promise.all([helpOf(release, words), printed(TODAY, [...words, "--help"])]);
  const name = ["writewatch", ...words].join(" ");
  // An unknown command gets its parent's help.
  const isThere = is.startsWith(`Usage: ${name} `);
  const compared: [string, string[]][] = [
    [name, isThere ? lost(usageIn(was), usageIn(is), name) : [`${name} is gone`]],
  ];
  for (const { term } of section(was, "Commands")) {
    const [word] = term.split(" ");
    if (word !== "help") compared.push(...(await compareHelp(release, [...words, word])));
  }
  return compared;
}

const bench = await needShared("released rules on recorded runs", "thinkingbox-bench");

describe.each(await needReleases("the commands"))("the command line of $name", ({ release }) => {
  describe.skipIf(!release)("in today's build", () => {
    const both = (args: string[]) => Promise.all([release, TODAY].map((build) => cli(build, args)));

    test("has every command, operand and flag, with its choices, default and variable", async () => {
      expect(usageIn(await helpOf(release, ["judge"]))).toMatchObject({
        operands: ["<...>"],
        flags: { "--format": { value: "<", choices: ['"jsonl"', '"text"'], default: '"text"' } },
      });
      const compared = await compareHelp(release, []);
      expect(compared.map(([name]) => name)).toContain("writewatch audit verify");
      expect(compared.flatMap(([, problems]) => problems)).toEqual([]);
    });

    test.each([[[]], [["--cases"]]])("takes every field of `rules schema` %j", async (flags) => {
      const [was, is] = (await both(["rules", "schema", ...flags])).map(({ stdout }) => JSON.parse(stdout));
      expect(schemaBreaks("input", was, is)).toEqual([]);
    });

    test("finds no error in the released rule files", async () => {
      const rules = join(release.root, "rules");
      const domains = readdirSync(join(rules, "thinkingbox")).filter((name) => name !== "shared");
      const folders = ["demo", "examples", ...domains.map((domain) => `thinkingbox/${domain}`)];
      const checked = await cli(TODAY, ["rules", "check", ...folders.map((folder) => join(rules, folder))]);
      expect(checked, checked.stdout).toMatchObject({ status: 0 });
    });

    test("passes their test cases", async () => {
      const files = readdirSync(join(release.root, "rules"), { recursive: true, withFileTypes: true });
      const folders = new Set(files.filter(({ name }) => name.endsWith(".test.yaml")).map((file) => file.parentPath));
      const [was, is] = await both(["rules", "test", ...folders]);
      const counts = ({ stdout }) => stdout.trim().split("\n").at(-1).match(/\d+/g).map(Number);
      expect([was.status, Math.max(...counts(was)) > 0]).toEqual([0, true]);
      expect([is.status, lost(counts(was), counts(is))], is.stdout).toEqual([0, []]);
    });

    test.skipIf(!bench || !LONG)("gives recorded runs the same verdicts by the released rules", async () => {
      const rules = join(release.root, "rules/thinkingbox");
      const runs = join(bench, "runs/played.jsonl.gz");
      const [was, is] = await both(["judge", runs, "--pack", bench, "--rules", rules, "--format", "jsonl"]);
      const [old, now] = [jsonLines(was.stdout), jsonLines(is.stdout)];
      expect(old.map(({ verdict }) => verdict)).toEqual(expect.arrayContaining(["pass", "fail"]));
      expect(now.map(substance)).toEqual(old.map(substance));
      expect(is.status).toBe(was.status);
    });
  });
});
