// The scratch database: a schema for each run that is in flight.
import { randomBytes } from "node:crypto";
import pg from "pg";
import { applyChanges } from "../../engine/judge/rows.js";
import { InputError, messageOf } from "../../lib/errors.js";
import type { RowChange } from "../../model/change.js";
import { MARKER_PREFIX, MARKER_SETTING } from "../../model/protocol.js";
import type { Domain, Task } from "../../packs/format.js";
import { startingRows } from "../../packs/pack.js";
import type { Db } from "../../store/db.js";
import { changesBetween, type State } from "../sandbox/state.js";
import type { ScratchTable } from "./tables.js";

/** `canary_<seconds>_<random>`. Replays may share a database, and the time tells what a crash has left behind. */
const OWN_SCHEMA = "^canary_([0-9]{10})_[0-9a-f]{8}$";
const LEFT_BEHIND_MS = 24 * 3600_000;

/** Refuses a database that holds anyone else's tables, and drops what earlier replays left. */
export async function claimScratch(db: Db): Promise<void> {
  const foreign = await db
    .query<{ name: string }>(
      `SELECT nspname || '.' || relname AS name FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
       WHERE relkind IN ('r', 'p', 'f', 'm') AND nspname !~ $1 AND nspname !~ '^(pg_|information_schema$|writewatch_)'
         AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
       ORDER BY 1 LIMIT 3`,
      [OWN_SCHEMA],
    )
    .catch((cause) => {
      throw new Error(`cannot open the scratch database: ${messageOf(cause)}`, { cause });
    });
  if (foreign.length > 0) {
    const names = foreign.map(({ name }) => name).join(", ");
    throw new InputError(
      `the scratch database holds tables that are not the canary's (${names}). Give it an empty one`,
    );
  }
  const old = await db.query<{ name: string }>(
    "SELECT nspname::text AS name FROM pg_namespace WHERE substring(nspname FROM $1)::float8 * 1000 < $2",
    [OWN_SCHEMA, Date.now() - LEFT_BEHIND_MS],
  );
  for (const { name } of old) await dropSchema(db, name);
}

export function dropSchema(db: Db, schema: string): Promise<void> {
  return db.script(`DROP SCHEMA IF EXISTS ${pg.escapeIdentifier(schema)} CASCADE`);
}

/** How far the database's clock is ahead of ours. Runs are timed by it, since lookups set their start against commits. */
export async function clockOffsetMs(db: Db): Promise<number> {
  const askedMs = Date.now();
  const [row] = await db.query<{ ms: number }>(
    "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::float8 AS ms",
  );
  const { ms = askedMs } = row ?? {};
  return ms >= askedMs && ms <= Date.now() ? 0 : ms - Date.now();
}

/** One copy of a domain's tables. It knows what it holds, so that seeding writes only what differs. */
export class Bench {
  readonly schema = `canary_${Math.floor(Date.now() / 1000)}_${randomBytes(4).toString("hex")}`;
  private state: State = {};

  constructor(
    private readonly db: Db,
    private readonly domain: Domain,
    private readonly tables: Map<string, ScratchTable>,
  ) {}

  /** The base rows go in before capture is set up, which spares it most of the seeding. */
  async create(): Promise<void> {
    const tables = [...this.tables.values()].map((table) => table.createSql(this.schema));
    await this.db.script([`CREATE SCHEMA ${this.schema};`, ...tables].join("\n"));
    await this.seed({ id: "", domain: "", rows: {} });
  }

  /** Brings the tables to a task's start, with no marker. */
  async seed(task: Task): Promise<void> {
    const rowsOf = (table: string) =>
      task.rows[table] ? startingRows(this.domain, task, table) : this.domain.tables[table]?.rows;
    const start = Object.fromEntries([...this.tables.keys()].map((table) => [table, rowsOf(table) ?? []]));
    const changes = changesBetween(this.state, start, (table) => this.table(table).key);
    if (changes.length > 0) await this.db.script(this.sqlOf(changes));
    this.state = start;
  }

  /** Commits one call's changes under its marker. Statements that are sent together are one transaction. */
  async write(traceparent: string, changes: RowChange[]): Promise<void> {
    const marker = pg.escapeLiteral(traceparent);
    const mark = `SELECT set_config('${MARKER_SETTING}', ${marker}, true), pg_logical_emit_message(true, '${MARKER_PREFIX}', ${marker});`;
    await this.db.script(`${mark}\n${this.sqlOf(changes)}`);
    for (const table of new Set(changes.map((change) => change.table))) {
      this.state[table] = [...applyChanges(this.state[table] ?? [], table, changes)];
    }
  }

  private sqlOf(changes: RowChange[]): string {
    return changes.map((change) => this.table(change.table).changeSql(this.schema, change)).join("\n");
  }

  private table(name: string): ScratchTable {
    return this.tables.get(name) as ScratchTable;
  }
}
