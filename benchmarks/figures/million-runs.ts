import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { Db } from "../../dist/store/db.js";
import { CLI } from "../../test/support/cli.js";
import { type Figure, median, whole } from "../support/figure.js";
import { peakMemoryMb } from "../support/processes.js";
import { type Node, Rig, until } from "../support/rig.js";

const RUNS = 1_000_000;
const REAL_RUNS = 500;
const COPIES_AT_ONCE = 100;
const REQUESTS = 20;

/** Copies the real runs under new ids, further and further back in time, each with its verdict and one of its changes. */
async function copyRuns(db: Db, firstCopy: number, lastCopy: number): Promise<void> {
  const age = "copy * interval '15 minutes'";
  await db.query(
    `WITH copied AS MATERIALIZED (
       SELECT runs.*, copy, nextval('runs_pk_seq') AS new_pk, nextval('audit_entries_id_seq') AS new_entry,
         trace_id, md5(trace_id || copy) AS new_trace
       FROM generate_series($1::int, $2::int) AS copy, runs JOIN run_traces ON run_pk = pk WHERE pk <= ${REAL_RUNS}),
     new_runs AS (
       INSERT INTO runs (pk, scope, id, name, agent, agent_version, started_at, ended_at, tools, call_count, change_count,
         verdict, silent, revision, entry_id, judged_at, fingerprint, settled_version) OVERRIDING SYSTEM VALUE
       SELECT new_pk, scope, id || '-' || copy, id || '-' || copy, agent, agent_version, started_at - ${age}, ended_at - ${age},
         tools, call_count, change_count, verdict, silent, 1, new_entry, judged_at - ${age}, fingerprint, settled_version
       FROM copied),
     new_traces AS (INSERT INTO run_traces SELECT new_pk, new_trace FROM copied),
     new_findings AS (
       INSERT INTO findings SELECT new_pk, rule, kind, severity, tool, table_name, column_name, fails, shadow
       FROM copied JOIN findings ON run_pk = pk),
     new_changes AS (
       INSERT INTO changes (trace_id, source, position, canary, row_ref, body, stored_at)
       SELECT new_trace, source, position, canary, row_ref, body, stored_at - ${age}
       FROM copied, LATERAL (SELECT * FROM changes WHERE trace_id = copied.trace_id ORDER BY source DESC, position DESC LIMIT 1) AS last),
     new_entries AS (
       INSERT INTO audit_entries (id, at, kind, scope, run_pk, actor, digest, salt, payload) OVERRIDING SYSTEM VALUE
       SELECT new_entry, at, kind, e.scope, new_pk, actor, digest, salt, payload
       FROM copied, LATERAL (SELECT * FROM audit_entries WHERE id = entry_id OFFSET 0) AS e)
     INSERT INTO audit_unsealed SELECT new_entry FROM copied`,
    [firstCopy, lastCopy],
  );
}

async function verify({ store, dataDir }: Rig, runs: number): Promise<string> {
  const startMs = performance.now();
  const args = [CLI, "audit", "verify", "--store-url", store.url, "--data-dir", dataDir];
  const verifying = promisify(execFile)(process.execPath, args);
  let peakMb = 0;
  while ((await Promise.race([verifying, sleep(50)])) === undefined) {
    peakMb = peakMemoryMb(verifying.child.pid as number) || peakMb;
  }
  return `audit verify, ${whole(runs)} runs: ${whole((performance.now() - startMs) / 1000)} s, peak ${whole(peakMb)} MB`;
}

async function answerMs(url: string): Promise<number> {
  const startMs = performance.now();
  const response = await fetch(url);
  const { items, calls } = (await response.json()) as Record<string, unknown[] | undefined>;
  if (!(items ?? calls)?.length) throw new Error(`${url} answered ${response.status}, with nothing in it`);
  return performance.now() - startMs;
}

export const millionRuns: Figure = {
  name: "million-runs",
  target: { atMost: 200 },
  async measure(scale) {
    const copies = Math.ceil((RUNS * scale) / REAL_RUNS);
    const rig = await Rig.start();
    const { db } = rig.store;
    await rig.drain(REAL_RUNS);
    const details: string[] = [];
    let made = 1;
    for (const wanted of [Math.ceil(copies / 10), copies]) {
      for (; made < wanted; made = Math.min(made + COPIES_AT_ONCE, wanted)) {
        await copyRuns(db, made, Math.min(made + COPIES_AT_ONCE, wanted) - 1);
      }
      const sealed = async (): Promise<boolean> => (await db.query("TABLE audit_unsealed LIMIT 1")).length === 0;
      await until("the node to seal every entry", sealed, 500);
      details.push(await verify(rig, wanted * REAL_RUNS));
    }

    const [real] = await db.query<{ id: string }>("SELECT id FROM runs WHERE verdict = 'fail' ORDER BY pk LIMIT 1");
    const daysAgo = (days: number): string => new Date(Date.now() - days * scale * 86_400_000).toISOString();
    // Each request of the last three kinds asks for other rows.
    const pages: Record<string, (turn: number) => string> = {
      queue: () => "runs?review=open",
      "queue, by rule": () => "runs?review=open&rule=priority-follows-tier",
      "queue, searched": () => "runs?review=open&q=priority",
      "queue, further back": (turn) => `runs?review=open&to=${daysAgo(turn / 2)}`,
      "run page": (turn) => `runs/${real?.id}-${1 + Math.floor((turn * (copies - 1)) / REQUESTS)}`,
      "row history": (turn) => `row-history?table=tickets&key=${encodeURIComponent(`{"id":${turn + 1}}`)}`,
    };
    let slowest = 0;
    for (const [name, pathAt] of Object.entries(pages)) {
      const times: number[] = [];
      for (let turn = 0; turn < REQUESTS; turn++) {
        times.push(await answerMs(`${(rig.nodes[0] as Node).url}/api/v1/${pathAt(turn)}`));
      }
      slowest = Math.max(slowest, ...times);
      details.push(`${name}: median ${whole(median(times))} ms, slowest ${whole(Math.max(...times))} ms`);
    }
    return { value: slowest, details };
  },
};
