import { execFile } from "node:child_process";
import { renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { fromConda, installOnce, onPath, TOOLS } from "./tools.js";

const run = promisify(execFile);

/** JDK 17 or later: the machine's own, else conda-forge's. */
async function findJdk() {
  const version = await run("javac", ["-version"]).then(
    ({ stdout }) => Number(/javac (\d+)/.exec(stdout)?.[1]),
    () => 0,
  );
  if (version >= 17) return { bin: dirname(onPath("javac") as string), env: process.env };
  const bin = dirname(await fromConda("openjdk=17", "java"));
  return { bin, env: { ...process.env, JAVA_HOME: join(bin, "../lib/jvm") } };
}

/** Fetches a POM's dependencies into a folder under .tools/. Gives the path of `java`, and their class path. */
export async function fromMaven(folder: string, pom: string) {
  const { bin, env } = await findJdk();
  const libs = join(TOOLS, folder);
  await installOnce(libs, async () => {
    const maven = onPath("mvn") ?? (await fromConda("maven", "mvn"));
    const args = ["-B", "-q", "-f", pom, "dependency:copy-dependencies", `-DoutputDirectory=${libs}.part`];
    await run(maven, args, { env }).catch((error) => {
      // conda-forge's JDK has a trust store of its own, which lacks the authority of a proxy or mirror.
      const hint = "To trust a private authority, set MAVEN_OPTS=-Djavax.net.ssl.trustStore=FILE.";
      throw new Error(`Maven could not fetch ${folder}. ${hint}\n${error.stdout || error.message}`);
    });
    renameSync(`${libs}.part`, libs);
  });
  return { java: join(bin, "java"), jars: join(libs, "*") };
}
