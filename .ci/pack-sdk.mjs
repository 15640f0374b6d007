// Packs the SDK by itself: the files that tsconfig.sdk.json's entries reach, and the packages that those import.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix, resolve } from "node:path";
import { parseArgs } from "node:util";

/** Any version, so that an application that has one for its own use can still install the SDK. */
const OPTIONAL_PEERS = { kafkajs: "*", "@opentelemetry/sdk-node": "*" };
/** As tsc writes them: static imports and exports at the start of a line, and `import()`. */
const IMPORT = /^(?:import|export) (?:[^"=;]* from )?"([^"]+)";|\bimport\("([^"]+)"\)/gm;

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const npm = (args, stdout) =>
  execFileSync(process.execPath, [process.env.npm_execpath, ...args], { stdio: ["ignore", stdout, 2] });

/** Code and declarations are followed apart, since a file that is imported for its types brings no code along. */
function reachedFrom(entries, compiled) {
  const files = new Set(entries.flatMap((entry) => [`${entry}.js`, `${entry}.d.ts`]));
  const packages = new Set();
  for (const file of files) {
    const extension = file.endsWith(".js") ? ".js" : ".d.ts";
    for (const [, stated, loaded] of readFileSync(join(compiled, file), "utf8").matchAll(IMPORT)) {
      const name = stated ?? loaded;
      if (name.startsWith(".")) files.add(posix.join(posix.dirname(file), name.replace(/\.js$/, extension)));
      else if (!name.startsWith("node:")) packages.add(name.split("/", name.startsWith("@") ? 2 : 1).join("/"));
    }
  }
  return { files, packages };
}

function manifestFor(packages) {
  const { version, type, engines, license, exports, dependencies } = readJson("package.json");
  const needed = [...packages].filter((name) => !(name in OPTIONAL_PEERS)).sort();
  const unlisted = needed.filter((name) => !dependencies[name]);
  if (unlisted.length > 0) throw new Error(`the SDK imports ${unlisted.join(", ")}, which package.json does not list`);
  return {
    name: "writewatch-sdk",
    version,
    description: "Reports an agent's runs and tool calls to Writewatch, and marks their writes.",
    license,
    type,
    engines,
    types: exports["./sdk"].types,
    exports: { ".": exports["./sdk"], "./package.json": "./package.json" },
    dependencies: Object.fromEntries(needed.map((name) => [name, dependencies[name]])),
    peerDependencies: OPTIONAL_PEERS,
    peerDependenciesMeta: Object.fromEntries(Object.keys(OPTIONAL_PEERS).map((name) => [name, { optional: true }])),
  };
}

const { values } = parseArgs({ options: { "pack-destination": { type: "string" } }, strict: false });
const destination = resolve(process.env.INIT_CWD ?? ".", values["pack-destination"] ?? process.cwd());
const scratch = mkdtempSync(join(tmpdir(), "writewatch-sdk-"));
try {
  const [compiled, staged] = [join(scratch, "compiled"), join(scratch, "package")];
  npm(["exec", "--no", "--", "tsc", "-p", "tsconfig.sdk.json", "--outDir", compiled], 2);
  const entries = readJson("tsconfig.sdk.json").include.map((path) => path.replace(/^src\/|\.ts$/g, ""));
  const { files, packages } = reachedFrom(entries, compiled);
  for (const file of files) cpSync(join(compiled, file), join(staged, "dist", file));
  writeFileSync(join(staged, "package.json"), `${JSON.stringify(manifestFor(packages), null, 2)}\n`);
  cpSync("docs/agents.md", join(staged, "README.md"));
  mkdirSync(destination, { recursive: true });
  npm(["pack", staged, "--loglevel", "warn", ...process.argv.slice(2), "--pack-destination", destination], 1);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
