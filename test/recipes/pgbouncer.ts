import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { folderWith } from "../support/cli.js";
import { sqlOnce } from "../support/postgres.js";
import { freePort, installOnce, onPath, TOOLS } from "../support/tools.js";

/** The machine's PgBouncer, else Debian's package, unpacked with the libraries that few machines have. */
export async function findPgBouncer() {
  const installed = onPath("pgbouncer");
  if (installed) return { program: installed, env: process.env };
  const root = join(TOOLS, "pgbouncer");
  const program = await installOnce(join(root, "usr/sbin/pgbouncer"), () => {
    mkdirSync(root, { recursive: true });
    const libraries = String(execFileSync("apt-cache", ["depends", "pgbouncer"])).match(/lib(event|c-?ares)\S*/g) ?? [];
    execFileSync("apt-get", ["download", "pgbouncer", ...libraries], { cwd: root, stdio: "pipe" });
    for (const file of readdirSync(root).filter((name) => name.endsWith(".deb"))) {
      execFileSync("dpkg-deb", ["-x", file, "."], { cwd: root });
    }
  });
  const lib = join(root, "usr/lib");
  return {
    program,
    env: {
      ...process.env,
      LD_LIBRARY_PATH: readdirSync(lib)
        .map((name) => join(lib, name))
        .join(":"),
    },
  };
}

/** Starts it in transaction mode, by default with ONE server connection that all clients share, and gives its URL. */
export async function startPgBouncer({ program, env }, databaseUrl: string, connections = 1) {
  const url = new URL(databaseUrl);
  const port = await freePort();
  const dir = folderWith({
    "pgbouncer.ini": `[databases]
* = host=127.0.0.1 port=${url.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = ${connections}
`,
  });
  chmodSync(dir, 0o755);
  const user = process.getuid?.() === 0 ? ["-u", "nobody"] : [];
  const child = spawn(program, [...user, join(dir, "pgbouncer.ini")], { env, stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  url.port = String(port);
  await expect.poll(() => sqlOnce(url.href, "SELECT 1")).toHaveLength(1);
  return url.href;
}
