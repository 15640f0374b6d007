// The benchmark's recorded calls, played through the gate on Postgres. WRITEWATCH_GATE_ALL=1 plays every run in
// place of a sample. WRITEWATCH_GATE_ALL=policies plays the models' and the reference runs with the packs' policies on
// trial, and prints what those would have blocked.
import { hash } from "node:crypto";
import { join } from "node:path";
import pg from "pg";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parseDocument } from "yaml";
import { loadRules } from "../../src/authoring/rule-files.js";
import { Bench } from "../../src/canary/replay/scratch.js";
import { tablesOf } from "../../src/canary/replay/tables.js";
import { readColumnTypes } from "../../src/capture/column-types.js";
import { GATE_OBJECTS, gateTriggerSql } from "../../src/capture/gate-sql.js";
import { compileRules } from "../../src/engine/rules/rule-set.js";
import { readAllJsonLines } from "../../src/lib/files.js";
import { ATTRIBUTE } from "../../src/model/protocol.js";
import { RecordedRun } from "../../src/packs/format.js";
import { domainOf, type Pack, readPack, taskOf } from "../../src/packs/pack.js";
import { createWritewatch } from "../../src/sdk/index.js";
import { connectPostgres } from "../../src/store/db.js";
import { freshDatabase, needPostgres } from "../support/postgres.js";
import { jsonServer } from "../support/scripted-models.js";
import { needShared, ROOT } from "../support/tools.js";

const dir =
  (await needPostgres("recorded calls at the gate")) &&
  (await needShared("recorded calls at the gate", "thinkingbox-bench"));
const ALL = Boolean(process.env.WRITEWATCH_GATE_ALL);
const POLICIES = process.env.WRITEWATCH_GATE_ALL === "policies";
const SAMPLE = 6;
const FOLDS = 5;
const OPPOSITE = { insert: "delete", update: "update", delete: "insert" };

const isFault = ({ kind }) => kind.startsWith("backend-");
const draw = (id: string) => Number.parseInt(hash("sha1", id).slice(0, 8), 16);
const sample = (runs) => (ALL && !POLICIES ? runs : runs.toSorted((a, b) => draw(a.id) - draw(b.id)).slice(0, SAMPLE));

function withPoliciesOnTrial({ path, text }) {
  const document = parseDocument(text);
  for (const policy of document.get("policies")?.items ?? []) policy.set("block", "shadow");
  return { path, text: document.toString() };
}

/** The canary keeps these as text, for their spelling's sake. An application would not, and its contracts compare times. */
function timeColumns(rows) {
  return [...new Set(rows.flatMap(Object.keys))].filter((column) => {
    const values = rows.flatMap((row) => row[column] ?? []);
    const isTime = (value) => /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(value);
    return values.every(isTime) && values.some((value) => value.includes("."));
  });
}

async function stage(pack: Pack, name: string, runs) {
  const domain = domainOf(pack, taskOf(pack, runs[0]));
  const changes = runs.flatMap(({ calls }) => calls.flatMap((call) => call.changes));
  const tasks = [...new Set(runs.map((run) => taskOf(pack, run)))];
  const tables = tablesOf(domain, tasks, changes);
  const url = await freshDatabase();
  const db = connectPostgres(url, 1);
  const bench = new Bench(db, domain, tables);
  const { schema } = bench;
  const quoted = (table) => `${schema}.${pg.escapeIdentifier(table)}`;
  await bench.create();
  for (const table of tables.keys()) {
    const rows = [
      ...domain.tables[table].rows,
      ...tasks.flatMap((task) => task.rows[table] ?? []),
      ...changes.flatMap((change) => (change.table === table && change.after) || []),
    ];
    for (const column of timeColumns(rows).map(pg.escapeIdentifier))
      await db.script(`ALTER TABLE ${quoted(table)} ALTER ${column} TYPE timestamptz USING ${column}::timestamptz`);
  }
  await db.script(
    [...GATE_OBJECTS, ...[...tables.keys()].flatMap((table) => gateTriggerSql(quoted(table)))].join("\n"),
  );
  const relations = await db.query("SELECT oid::int8, relname FROM pg_class WHERE relnamespace = $1::regnamespace", [
    schema,
  ]);
  const types = await readColumnTypes(
    db,
    relations.map(({ oid }) => oid),
  );
  const columns = Object.fromEntries(
    relations.map(({ oid, relname }) => [`${schema}.${relname}`, types.get(oid) ?? {}]),
  );

  const { files } = loadRules(join(ROOT, "rules/thinkingbox", name));
  const served = POLICIES ? files.map(withPoliciesOnTrial) : files;
  const body = { version: compileRules(served).version, files: served, columns, arguments: {} };
  const monitor = await jsonServer(() => ({ body }));
  const tried = new Set<string>();
  const exporter = {
    export(spans, done) {
      for (const { attributes } of spans)
        for (const { rule } of JSON.parse(attributes[ATTRIBUTE.callGate] ?? "{}").findings ?? []) tried.add(rule);
      done({ code: 0 });
    },
    shutdown: async () => {},
  };
  const pool = new pg.Pool({ connectionString: url, max: 1 });
  const watch = createWritewatch({ agent: name, url: monitor.url, exporter });
  watch.pg(pool);
  onTestFinished(() => Promise.all([watch.shutdown(), pool.end(), db.close(), monitor.close()]));
  const sqlOf = (change) => tables.get(change.table).changeSql(schema, change);
  const rowsOf = (call) =>
    Promise.all(
      [...new Set(call.changes.map(({ table }) => table))].map((table) =>
        db.query(`SELECT count(*), sum(hashtext(t::text)) FROM ${quoted(table)} t`),
      ),
    );

  /** Plays a run as far as the first call that the gate stops, and gives that error. */
  return async function play(run) {
    const made = [];
    await bench.seed(taskOf(pack, run));
    const stopped = await watch.run({ schema }, async () => {
      for (const call of run.calls) {
        const before = isFault(run) ? await rowsOf(call) : undefined;
        async function tool() {
          for (const change of call.changes) await pool.query(sqlOf(change));
          if (!call.ok) throw new Error(String(call.error));
          return call.result;
        }
        const error = await watch
          .tool(call.tool, tool, { gate: true })(call.args)
          .then(
            () => undefined,
            (thrown) => thrown,
          );
        if (!error) made.push(...call.changes);
        else if (before) expect(await rowsOf(call)).toEqual(before);
        if (error && (call.ok || error.name === "WriteBlocked")) return error;
      }
    });
    const undo = made.map(({ op, before, after, ...rest }) =>
      sqlOf({ ...rest, op: OPPOSITE[op], before: after, after: before }),
    );
    await db.script(undo.reverse().join("\n"));
    await watch.flush();
    const fired = [...tried];
    tried.clear();
    return { run, stopped, fired };
  };
}

/** A policy is let block in one fold of the tasks if it never fired on a correct run of the others. */
function policyFigures(played) {
  const foldOf = ({ run }) => draw(run.task) % FOLDS;
  const [correct, wrong] = [true, false].map((pass) => played.filter(({ run }) => run.official.pass === pass));
  const isChosen = (rule, fold) => !correct.some((other) => foldOf(other) !== fold && other.fired.includes(rule));
  const count = (some) => ({
    runs: some.length,
    byAnyPolicy: some.filter(({ fired }) => fired.length > 0).length,
    byChosen: some.filter((one) => one.fired.some((rule) => isChosen(rule, foldOf(one)))).length,
  });
  return { correct: count(correct), wrong: count(wrong) };
}

describe.skipIf(!dir)("recorded calls at the gate", () => {
  let pack: Pack;
  let runs = [];
  beforeAll(async () => {
    pack = await readPack(dir);
    const files = ["golden", "varied", "played"].map((name) => join(dir, "runs", `${name}.jsonl.gz`));
    const read = await Promise.all(files.map((file) => readAllJsonLines(file, RecordedRun)));
    runs = read.flatMap((some, index) => some.map((run) => ({ ...run, isVaried: index === 1 })));
  });

  test.for(["retail", "travel", "insurance", "neobank", "consulting"])(
    "in %s every backend fault is stopped with no row changed, and no call of a correct run",
    { timeout: ALL ? 1_800_000 : undefined },
    async (domain) => {
      const ofDomain = runs.filter((run) => taskOf(pack, run).domain === domain);
      // A fault that a later call overwrote leaves a passing run, and is rightly blocked.
      const faulty = sample(ofDomain.filter((run) => isFault(run) && !run.official.pass));
      const correct = sample(ofDomain.filter((run) => !isFault(run) && run.official.pass));
      const onTrial = ofDomain.filter((run) => POLICIES && !run.isVaried);
      const play = await stage(pack, domain, ofDomain);
      const played = [];
      for (const run of [...new Set([...faulty, ...correct, ...onTrial])].sort((a, b) => a.task.localeCompare(b.task)))
        played.push(await play(run));

      const of = (some) => played.filter(({ run }) => some.includes(run));
      if (ALL) {
        const policies = POLICIES ? policyFigures(of(onTrial)) : undefined;
        console.log(JSON.stringify({ domain, faulty: faulty.length, correct: correct.length, policies }));
      }
      expect(Math.min(faulty.length, correct.length)).toBeGreaterThanOrEqual(SAMPLE);
      expect(
        of(faulty).flatMap(({ run, stopped }) => (stopped?.findings?.length > 0 ? [] : [[run.id, stopped?.message]])),
      ).toEqual([]);
      expect(of(correct).flatMap(({ run, stopped }) => (stopped ? [[run.id, stopped.message]] : []))).toEqual([]);
    },
  );
});
