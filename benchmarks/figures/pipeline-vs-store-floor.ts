import type { Db } from "../../dist/store/db.js";
import { type Figure, ratio, spread, whole } from "../support/figure.js";
import { type Drained, Rig } from "../support/rig.js";

const RUNS = 5000;
const ROUNDS = 3;
const BATCH_ROWS = 500;

// The same rows and keys as the store's, less the agent's own span and every other index.
const FLOOR_TABLES = `
  CREATE SCHEMA floor;
  CREATE TABLE floor.calls (trace_id text COLLATE "C", id text COLLATE "C", body text, PRIMARY KEY (trace_id, id));
  CREATE TABLE floor.changes (LIKE floor.calls INCLUDING ALL)`;
const STORED = {
  calls: `SELECT trace_id, span_id AS id, body FROM spans WHERE stored_at > $1 AND body LIKE '%"call":{%'`,
  changes: "SELECT trace_id, position AS id, body FROM changes WHERE stored_at > $1",
};

interface Insert {
  sql: string;
  values: string[];
}

/** The calls and changes that were stored since a time, as inserts with nothing left to encode. */
async function insertsOf(db: Db, since: Date): Promise<Insert[]> {
  const inserts: Insert[] = [];
  for (const [table, stored] of Object.entries(STORED)) {
    const rows = await db.query<Record<"trace_id" | "id" | "body", string>>(stored, [since]);
    const lines = [1, 2, 3].map((place) => `string_to_array($${place} COLLATE "C", chr(10))`);
    const sql = `INSERT INTO floor.${table} SELECT * FROM unnest(${lines})`;
    while (rows.length > 0) {
      const batch = rows.splice(0, BATCH_ROWS);
      const values = (["trace_id", "id", "body"] as const).map((column) => batch.map((row) => row[column]).join("\n"));
      inserts.push({ sql, values });
    }
  }
  return inserts;
}

async function floorSeconds(db: Db, inserts: Insert[], writers: number): Promise<number> {
  await db.script("TRUNCATE floor.calls, floor.changes");
  const waiting = [...inserts];
  const write = async (): Promise<void> => {
    for (let next = waiting.shift(); next; next = waiting.shift()) await db.query(next.sql, next.values);
  };
  const startMs = performance.now();
  await Promise.all(Array.from({ length: writers }, write));
  return (performance.now() - startMs) / 1000;
}

async function storedBytes(db: Db): Promise<{ name: string; bytes: number }[]> {
  return db.query(
    `SELECT CASE WHEN tablename IN ('spans', 'changes') THEN tablename::text WHEN tablename LIKE 'audit%' THEN 'audit' ELSE 'other' END AS name,
       sum(pg_total_relation_size(tablename::regclass))::float8 / (SELECT count(*) FROM runs) AS bytes
     FROM pg_tables WHERE schemaname = 'public' GROUP BY 1 ORDER BY 2 DESC`,
  );
}

export const pipelineVsStoreFloor: Figure = {
  name: "pipeline-vs-store-floor",
  target: { atLeast: 0.5 },
  async measure(scale) {
    const runs = Math.ceil(RUNS * scale);
    const rig = await Rig.start();
    const { db } = rig.store;
    await db.script(FLOOR_TABLES);
    await rig.drain(runs);
    const drained: Drained[] = [];
    const floor: number[] = [];
    const oneWriter: number[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      const since = new Date();
      drained.push(await rig.drain(runs));
      const inserts = await insertsOf(db, since);
      oneWriter.push(runs / (await floorSeconds(db, inserts, 1)));
      floor.push(runs / (await floorSeconds(db, inserts, 2)));
    }
    const pipeline = drained.map(({ runsPerSecond }) => runsPerSecond);
    const cpu = (["nodes", "store", "watched"] as const).map((part) => {
      const ms = drained.map(({ cpuMsPerRun }) => cpuMsPerRun[part]);
      return `${part} ${spread(ms, 2)}`;
    });
    const bytes = (await storedBytes(db)).map(({ name, bytes }) => `${name} ${whole(bytes)}`);
    return {
      value: ratio(pipeline, floor),
      details: [
        `pipeline: ${spread(pipeline)} runs/s`,
        `bare inserts, two writers: ${spread(floor)} runs/s`,
        `bare inserts, one writer: ${spread(oneWriter)} runs/s, which gives ${ratio(pipeline, oneWriter).toFixed(2)}`,
        `CPU ms a run: ${cpu.join(", ")}`,
        `bytes stored a run, with indexes: ${bytes.join(", ")}`,
      ],
    };
  },
};
