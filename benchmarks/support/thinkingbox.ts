// ThinkingBox's five businesses in one watched database, a schema each, with their recorded runs.
import { hash } from "node:crypto";
import { readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { perform, type Spans } from "../../dist/canary/replay/perform.js";
import { openSuite, type Play, type Suite } from "../../dist/canary/replay/plan.js";
import { Bench } from "../../dist/canary/replay/scratch.js";
import { tablesOf } from "../../dist/canary/replay/tables.js";
import { readColumnTypes } from "../../dist/capture/column-types.js";
import { setUpSource } from "../../dist/capture/setup.js";
import { judge } from "../../dist/engine/judge/judge.js";
import type { RuleSet } from "../../dist/engine/rules/rule-set.js";
import { readAllJsonLines } from "../../dist/lib/files.js";
import type { ColumnTypes } from "../../dist/model/column-type.js";
import type { LookupRequest } from "../../dist/model/evidence.js";
import { type Domain, RecordedRun } from "../../dist/packs/format.js";
import { taskOf } from "../../dist/packs/pack.js";
import { recordedEvidence, recordedLookups } from "../../dist/packs/recorded.js";
import { connectPostgres, type Db } from "../../dist/store/db.js";
import { folderWith } from "../../test/support/cli.js";
import { ROOT, SHARED } from "../../test/support/tools.js";
import { later } from "./clean-up.js";
import { prepareOtherTraffic, type Traffic } from "./other-traffic.js";
import type { Parcel, Watched } from "./rig.js";
import { startServer } from "./server.js";

const PACK = join(SHARED, "thinkingbox-bench");
const RULES = join(ROOT, "rules/thinkingbox");
/** An OpenTelemetry exporter's batch. */
const SPANS_PER_REQUEST = 512;

export interface Business {
  name: string;
  rules: RuleSet;
  traffic: Traffic;
  /** Commits the writes of its next recorded runs. Each is preceded by the writes that set its task's scene. */
  commit(runs: number): Promise<Parcel[]>;
}

export interface ThinkingBox extends Watched {
  businesses: Business[];
  /** A node has one set of rules, and the businesses' sets use the same names. So the folder is a link that moves. */
  pointRulesAt(business: Business): void;
}

let lastSerial = 0;

/** Commits that share a millisecond with a run's start or end could be taken for its own time's. */
async function afterMs(ms: number): Promise<void> {
  while (Date.now() <= ms) await nextTurn();
}

/** The offline judge needs them too: in a text column, two spellings of one time are two values. */
async function columnTypesIn(db: Db, schema: string): Promise<ColumnTypes> {
  const tables = await db.query<{ oid: number; name: string }>(
    "SELECT oid::int8, relname AS name FROM pg_class WHERE relnamespace = $1::regnamespace AND relkind = 'r'",
    [schema],
  );
  const types = await readColumnTypes(
    db,
    tables.map(({ oid }) => oid),
  );
  return Object.fromEntries(tables.map(({ oid, name }) => [name, types.get(oid) ?? {}]));
}

async function openBusiness(
  db: Db,
  { pack, rules: all }: Suite,
  name: string,
  recorded: RecordedRun[],
): Promise<Business & { schema: string }> {
  const rules = all?.get(name) as RuleSet;
  const changes = recorded.flatMap(({ calls }) => calls.flatMap((call) => call.changes));
  const domain = pack.domains.get(name) as Domain;
  const tasks = [...new Set(recorded.map((run) => taskOf(pack, run)))];
  const bench = new Bench(db, domain, tablesOf(domain, tasks, changes));
  await bench.create();
  const columns = await columnTypesIn(db, bench.schema);
  const lookups: LookupRequest[] = [];
  const plays = recorded.map((run): Play => {
    const task = taskOf(pack, run);
    const evidence = { ...recordedEvidence(run, name), columns };
    const lookUp = recordedLookups(domain, task, evidence.changes);
    const { verdict } = judge(evidence, rules, (request) => {
      lookups.push(request);
      return lookUp(request);
    });
    return { run, task, label: run.id, offline: verdict };
  });
  let played = 0;

  async function commit(runs: number): Promise<Parcel[]> {
    const parcels: Parcel[] = [];
    let [spans, verdicts]: [Spans, Parcel["verdicts"]] = [[], new Map()];
    for (let left = runs - 1; left >= 0; left--) {
      const play = plays[played++ % plays.length] as Play;
      const runId = `${name}-${++lastSerial}`;
      await bench.seed(play.task);
      await afterMs(Date.now());
      spans.push(...(await perform({ play, bench, runId, clockOffsetMs: 0 })));
      const [seconds = 0, nanos = 0] = spans.at(-1)?.endTime ?? [];
      await afterMs(seconds * 1000 + nanos / 1e6);
      verdicts.set(runId, play.offline.verdict);
      if (left > 0 && spans.length < SPANS_PER_REQUEST) continue;
      parcels.push({ verdicts, spans: ProtobufTraceSerializer.serializeRequest(spans) as Uint8Array });
      [spans, verdicts] = [[], new Map()];
    }
    return parcels;
  }
  const traffic = await prepareOtherTraffic(db, {
    schema: bench.schema,
    lookups,
    describe(table) {
      const { key = [], rows = [] } = domain.tables[table] ?? {};
      return { key, row: rows[0] ?? tasks.flatMap((task) => task.rows[table] ?? [])[0] };
    },
  });
  return { name, rules, schema: bench.schema, traffic, commit };
}

/** Each business has up to this many of its runs at hand. Tasks are shuffled, and the runs of one follow each other. */
export async function startThinkingBox(runsOfEach: number): Promise<ThinkingBox> {
  const [server, suite] = await Promise.all([startServer("logical"), openSuite({ pack: PACK, rules: RULES })]);
  const db = connectPostgres(server.url, 4, "SET synchronous_commit = off; SET jit = off");
  later(() => db.close());
  const files = readdirSync(join(PACK, "runs")).map((file) => readAllJsonLines(join(PACK, "runs", file), RecordedRun));
  const recorded = (await Promise.all(files))
    .flat()
    .sort((a, b) => hash("sha1", a.task).localeCompare(hash("sha1", b.task)));

  const businesses = [];
  for (const name of suite.pack.domains.keys()) {
    const own = recorded.filter((run) => taskOf(suite.pack, run).domain === name);
    businesses.push(await openBusiness(db, suite, name, own.slice(0, runsOfEach)));
  }
  await db.script("VACUUM ANALYZE");
  const source = { name: "main", url: server.url, schemas: businesses.map(({ schema }) => schema) };
  await setUpSource(source);

  const folder = folderWith();
  const rules = join(folder, "rules");
  symlinkSync(join(RULES, "shared"), join(folder, "shared"));
  function pointRulesAt({ name }: Business): void {
    symlinkSync(join(RULES, name), `${rules}.new`);
    renameSync(`${rules}.new`, rules);
  }
  pointRulesAt(businesses[0] as Business);
  return { server, source, rules, businesses, pointRulesAt };
}
