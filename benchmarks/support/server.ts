import { connectPostgres, type Db } from "../../dist/store/db.js";
import { startPostgres } from "../../test/support/postgres-server.js";
import { later } from "./clean-up.js";
import { cpuMs } from "./processes.js";

export interface Server {
  url: string;
  bin: string;
  db: Db;
  cpuMs(): number;
}

/** Durable, and sized as a small production server is. */
const SETTINGS = { fsync: "on", synchronous_commit: "on", shared_buffers: "1GB", max_wal_size: "8GB" };

/** A Postgres server of its own. Only one that is watched needs logical WAL. */
export async function startServer(walLevel: "replica" | "logical"): Promise<Server> {
  const { url, bin, remove } = await startPostgres({ ...SETTINGS, wal_level: walLevel });
  later(remove);
  const db = connectPostgres(url);
  later(() => db.close());
  const [file] = await db.query<{ text: string }>("SELECT pg_read_file('postmaster.pid') AS text");
  const pid = Number.parseInt(file?.text ?? "", 10);
  return { url, bin, db, cpuMs: () => cpuMs(pid) };
}
