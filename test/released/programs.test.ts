// What a program that was written against a release imports. store.pg.test.ts runs such a program.
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folderWith } from "../support/cli.js";
import { need, ROOT } from "../support/tools.js";
import { lost } from "./compare.js";
import { type Build, exec, needReleases, sdkOf, TODAY } from "./releases.js";

const python = await need("released Python names", () => exec("python3", ["--version"]));

const kindsIn = (object: object) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, typeof value]));

async function membersOf(build: Build) {
  const sdk = await sdkOf(build);
  const exporter = { export: (_spans, done) => done({ code: 0 }), shutdown: async () => {} };
  const watch = sdk.createWritewatch({ exporter });
  const run = await watch.run({}, kindsIn);
  await watch.shutdown();
  return { exports: kindsIn(sdk), watch: kindsIn(watch), run };
}

/** It compiles if today's types take what a released program gives, and give what it reads. */
const TYPES = `
  import type * as Old from "./released/dist/sdk/index.js";
  import type * as Now from "writewatch/sdk";

  type Fits<Given extends Taken, Taken> = [Given, Taken];
  type Key = { id: number };
  // Each build has its own copy of OpenTelemetry's types, so those are compared by name alone.
  type Own<T> = Omit<T, "exporter" | "spanProcessor">;
  ${["WritewatchOptions", "RunOptions", "ToolOptions", "McpOptions", "SnapshotOptions<string, Key>", "Expectation"]
    .map(
      (type, n) =>
        `type In${n} = [Fits<Own<Old.${type}>, Own<Now.${type}>>, Fits<keyof Old.${type}, keyof Now.${type}>];`,
    )
    .join("\n")}
  ${["Writewatch", "Run", "VerifyReply", "Finding"]
    .map(
      (type, n) =>
        `type Out${n} = [Fits<Own<Now.${type}>, Own<Old.${type}>>, Fits<keyof Old.${type}, keyof Now.${type}>];`,
    )
    .join("\n")}
  type Kafka = Fits<keyof NonNullable<Old.WritewatchOptions["kafka"]>, keyof NonNullable<Now.WritewatchOptions["kafka"]>>;
`;

describe.each(await needReleases("the programs"))("a program for $name", ({ release }) => {
  describe.skipIf(!release)("in today's build", () => {
    test("finds every export of the SDK, and every member of a watch and a run", async () => {
      const old = await membersOf(release);
      expect(old).toMatchObject({ watch: { tool: "function" }, run: { verify: "function" } });
      expect(lost(old, await membersOf(TODAY))).toEqual([]);
    });

    test("finds every type and option of the SDK", async () => {
      const declared = readFileSync(join(release.root, "dist/sdk/index.d.ts"), "utf8");
      const names = [...declared.matchAll(/^export (?:type \{(.*)\}|interface (\w+))/gm)].map((it) => it[1] ?? it[2]);
      const compilerOptions = { module: "NodeNext", strict: true, noEmit: true, skipLibCheck: true };
      const dir = folderWith({
        "program.mts": `import type { ${names} } from "writewatch/sdk";\n${TYPES}`,
        "tsconfig.json": JSON.stringify({ compilerOptions, files: ["program.mts"] }),
      });
      mkdirSync(join(dir, "node_modules"));
      // Outside node_modules, where TypeScript would take two packages of one name and version to be the same.
      symlinkSync(release.root, join(dir, "released"));
      symlinkSync(ROOT, join(dir, "node_modules/writewatch"));
      const compiled = await exec(join(ROOT, "node_modules/.bin/tsc"), ["-p", dir]).catch((error) => error);
      expect([compiled.stdout, compiled.code]).toEqual(["", undefined]);
    });

    test.skipIf(!python)("finds every public name and parameter of the Python helper", async () => {
      const script = join(ROOT, "test/released/python_names.py");
      const namesOf = async ({ root }: Build) =>
        JSON.parse((await exec("python3", [script, join(root, "python/src/writewatch")])).stdout);
      const old = await namesOf(release);
      expect(old).toMatchObject({ __init__: { Writewatch: { tool: {} } }, postgres: { mark_writes: {} } });
      expect(lost(old, await namesOf(TODAY))).toEqual([]);
    });
  });
});
