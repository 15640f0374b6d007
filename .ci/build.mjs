// Compiles src/ into dist/, with the files that tsc does not carry over.
import { execSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, rmSync } from "node:fs";

const run = (command) => execSync(`npm exec --no -- ${command}`, { stdio: ["ignore", 2, 2] });

rmSync("dist", { recursive: true, force: true });
for (const dir of ["store/migrations", "packs/shop", "authoring/skill"])
  cpSync(`src/${dir}`, `dist/${dir}`, { recursive: true });
run("tsc");
chmodSync("dist/cli/main.js", 0o755);
if (existsSync("src/console/index.html") && !process.argv.includes("--no-console")) {
  run("vite build src/console --logLevel warn");
}
