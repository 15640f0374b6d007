// A throwaway Postgres server on loopback, with logical replication on.
import { execFile, spawnSync } from "node:child_process";
import {
  appendFileSync,
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { machine, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { aptCache, freePort, fromConda, fromDebian, onPath, TOOLS } from "./tools.js";

const NOBODY = 65534;

function debianBin(root: string) {
  const dir = join(root, "usr/lib/postgresql");
  const versions = existsSync(dir) ? readdirSync(dir).sort((a, b) => Number(b) - Number(a)) : [];
  return versions.map((version) => join(dir, version, "bin")).find((bin) => existsSync(join(bin, "initdb")));
}

/**
 * The folder of initdb, pg_ctl and pgbench: of the major version in WRITEWATCH_TEST_POSTGRES,
 * else the machine's own, else conda-forge's, else Debian's.
 */
export async function postgresBin() {
  if (process.env.WRITEWATCH_TEST_POSTGRES) return postgresOfVersion(Number(process.env.WRITEWATCH_TEST_POSTGRES));
  const initdb = onPath("initdb");
  const installed = debianBin("/") ?? (initdb && dirname(realpathSync(initdb)));
  if (installed) return installed;
  return fromConda("postgresql", "initdb").then(dirname, async (error) => {
    if (!onPath("apt-cache")) throw error;
    const version = /postgresql-(\d+)/.exec(aptCache("depends", "postgresql"))?.[1];
    return debianBin(await fromDebian(`postgresql-${version}`, `postgresql-client-${version}`, "libpq5")) as string;
  });
}

/** Postgres refuses to run as root. Under a folder that only root may enter, a user namespace gives root another id. */
function unprivileged(bin: string) {
  if (process.getuid?.() !== 0) return { wrapper: [] };
  const user = { uid: NOBODY, gid: NOBODY };
  const reachable = spawnSync("test", ["-x", join(bin, "initdb")], user).status === 0;
  return reachable ? { user, wrapper: [] } : { wrapper: ["unshare", `--map-user=${NOBODY}`, `--map-group=${NOBODY}`] };
}

/** The folder of one major version's programs. */
export const postgresOfVersion = (major: number) => fromConda(`postgresql=${major}`, "initdb").then(dirname);

/** `files` go into the data folder, such as a certificate or a pg_hba.conf. `standbyOf` is a primary's URL. */
export async function startPostgres(
  settings: Record<string, string | number> = {},
  { bin = "", files = {}, standbyOf = "" } = {},
) {
  bin ||= await postgresBin();
  const dir = mkdtempSync(join(tmpdir(), "writewatch-pg-"));
  const { user, wrapper } = unprivileged(bin);
  if (user) chownSync(dir, user.uid, user.gid);
  // Where Debian's packages were only unpacked, their libraries lie beside them.
  const libraries = join(bin, "../../..", `${machine()}-linux-gnu`);
  const env = bin.startsWith(TOOLS) ? { ...process.env, LD_LIBRARY_PATH: libraries } : process.env;
  const run = (program: string, ...args: string[]) => {
    const [command, ...rest] = [...wrapper, join(bin, program), "-D", join(dir, "data"), ...args];
    return promisify(execFile)(command, rest, { cwd: dir, env, ...user });
  };
  const port = await freePort();
  if (standbyOf) await run("pg_basebackup", "-d", standbyOf, "-R", "-C", "-S", "standby", "-c", "fast", "--no-sync");
  else await run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync");
  const conf = {
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "",
    wal_level: "logical",
    max_connections: 300,
    max_replication_slots: 100,
    max_wal_senders: 100,
    max_slot_wal_keep_size: "4GB",
    fsync: "off",
    ...settings,
  };
  const lines = Object.entries(conf).map(([name, value]) => `${name} = '${value}'\n`);
  appendFileSync(join(dir, "data", "postgresql.conf"), lines.join(""));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(dir, "data", name), content, { mode: 0o600 });
    if (user) chownSync(join(dir, "data", name), user.uid, user.gid);
  }
  const start = () => run("pg_ctl", "-w", "-t", "120", "-l", join(dir, "log"), "start");
  const stop = (mode: "fast" | "immediate" = "fast") => run("pg_ctl", "-w", "-m", mode, "stop");
  await start();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    bin,
    start,
    stop,
    promote: () => run("pg_ctl", "-w", "-t", "120", "promote"),
    async remove() {
      await stop("immediate").catch(() => {});
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
