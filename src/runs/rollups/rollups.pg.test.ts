import pg from "pg";
import { afterAll, describe, expect, test } from "vitest";
import { pick as pickBy, seeded } from "../../../test/faults/random.js";
import { freshDatabase, needPostgres } from "../../../test/support/postgres.js";
import { deleteRuns } from "../../retention/sql/expiry.js";
import { openStore } from "../../store/open.js";
import { listRuns } from "../sql/lists.js";
import { listCallers } from "./called.js";
import { countRuns } from "./count.js";
import { WIDTHS_MS } from "./cover.js";
import { ALL_FACETS } from "./facets.js";
import { closeSlices, rollUp } from "./roll-up.js";

const DAY_MS = 86_400_000;
const scope = "production";
const never = new AbortController().signal;

/** The list that each facet's count is the length of. */
const FILTERS = {
  verdict: (verdict) => ({ verdict }),
  suspect: (verdict) => ({ verdict, suspect: true }),
  silent: () => ({ silent: true }),
  queue: () => ({ review: "open" }),
  called: (called) => ({ verdict: "judged", called }),
  hit: (rule) => ({ rule }),
  silentByRule: (rule) => ({ silent: true, failing: true, rule }),
  silentByTool: (tool) => ({ silent: true, failing: true, tool }),
  recoverable: (tool) => ({ calls: "recoverable", tool }),
  unrecovered: (tool) => ({ calls: "unrecovered", tool }),
  blocked: (tool) => ({ calls: "blocked", tool }),
  would_block: (tool) => ({ calls: "would_block", tool }),
};

async function twoNodes() {
  const storeUrl = await freshDatabase();
  const nodes = [await openStore({ storeUrl, dataDir: "" }), await openStore({ storeUrl, dataDir: "" })];
  afterAll(() => Promise.all(nodes.map((node) => node.close())));
  return { storeUrl, nodes };
}
const { storeUrl, nodes = [] } = (await needPostgres("rollups")) ? await twoNodes() : {};
const [db] = nodes;

async function catchUp() {
  await closeSlices(db, never);
  while ((await rollUp(db, 500)) > 0);
}

/** A store with no rollups, as an upgrade leaves it. */
const forgetRollups = () =>
  db.script(`TRUNCATE rollups, stale_slices;
    UPDATE rollup_horizon SET marked_before = '-infinity', closed_before = '-infinity'`);

function changesBy(random) {
  const pick = (list) => pickBy(random, list);
  const some = (list) => list.filter(() => random() < 0.5);
  const nowMs = Date.now();
  /** Many start on a rollup's edge, or a millisecond short of it. A few start in the future. */
  const time = () => {
    const ms = nowMs + 300_000 - Math.floor(random() * pick([600_000, DAY_MS / 4, 4 * DAY_MS]));
    return new Date(random() < 0.3 ? ms - (ms % pick(WIDTHS_MS)) - pick([0, 1]) : ms);
  };
  let made = 0;
  const any = () => `r${Math.floor(random() * made)}`;
  const set = (tx, id, columns, values) =>
    tx.query(`UPDATE runs SET ${columns} WHERE id = $1 RETURNING pk`, [id, ...values]);

  async function judge(tx, id) {
    const verdict = pick(["pass", "fail", "fail", "inconclusive", "unchecked", "pending"]);
    const values = [verdict, verdict === "fail" && random() < 0.8, random() < 0.3, some(["a", "b"]), pick(["x", "y"])];
    for (const { pk } of await set(tx, id, "(verdict, silent, suspect, tools, agent) = ($2, $3, $4, $5, $6)", values)) {
      await tx.script(`DELETE FROM findings WHERE run_pk = ${pk}; DELETE FROM call_counts WHERE run_pk = ${pk}`);
      for (const rule of some(["one", "one", "two"])) {
        await tx.query(
          `INSERT INTO findings (run_pk, rule, kind, severity, tool, fails, shadow, rules_version)
           VALUES ($1, $2, 'wrong_value', 'error', $3, $4, false, $5)`,
          [pk, rule, pick(["a", "b", null]), random() < 0.6, `v${pk % 2}`],
        );
      }
      for (const tool of some(["a"])) {
        const counts = [
          ...pick([
            [0, 0],
            [2, 2],
            [3, 1],
          ]),
          pick([{}, { blocked: 2 }, { would_block: 1 }]),
        ];
        await tx.query("INSERT INTO call_counts VALUES ($1, $2, $3, $4, $5)", [pk, tool, ...counts]);
      }
    }
  }
  async function arrive(tx) {
    const id = `r${made++}`;
    await tx.query("INSERT INTO runs (scope, id, name, agent, started_at, ended_at) VALUES ($1, $2, $2, 'x', $3, $3)", [
      random() < 0.9 ? scope : "canary:1",
      id,
      time(),
    ]);
    await judge(tx, id);
  }
  const changes = [
    arrive,
    (tx) => judge(tx, any()),
    (tx) => set(tx, any(), "review = $2", [pick(["confirmed", "fixed", "false_alarm", "false_alarm", null])]),
    (tx) => set(tx, any(), "review = $2", [pick(["confirmed", "false_alarm", null])]),
    (tx) => set(tx, any(), "started_at = $2", [time()]),
    (tx) => set(tx, any(), "merged_into = 1", []),
    async (tx) => {
      const runs = await tx.query("SELECT pk FROM runs WHERE id = $1 FOR UPDATE", [any()]);
      await deleteRuns(
        tx,
        runs.map(({ pk }) => pk),
      );
    },
  ];
  return { arrive, change: (tx) => pick(changes)(tx), time, pick };
}

const inOrder = (counts) => counts.map((count) => JSON.stringify(count)).sort();

/** Counts with every rollup out of use. */
function countDirectly(counting) {
  const state = [{ closedBeforeMs: -Infinity, staleMs: [] }];
  const blind = (tx) => ({ ...tx, query: (text, values) => (values ? tx.query(text, values) : state) });
  return countRuns({ ...db, transaction: (work) => db.transaction((tx) => work(blind(tx))) }, counting);
}

describe.skipIf(!db)("rollups", () => {
  const { arrive, change, time, pick } = changesBy(seeded("rollups"));

  test("counts stay those of the runs, while two nodes change runs and roll them up", async () => {
    await db.transaction(async (tx) => {
      for (let run = 0; run < 150; run++) await arrive(tx);
    });
    await forgetRollups();
    for (let round = 0; round < 16; round++) {
      if (round === 8) await catchUp();
      await Promise.all(
        nodes.flatMap((node) => [
          closeSlices(node, never).then(() => rollUp(node, 12)),
          ...[1, 2, 3].map(() => node.transaction(change)),
        ]),
      );
      const bucketMs = pick([undefined, ...WIDTHS_MS]);
      const period = pick([{}, { fromMs: +time() }, { fromMs: +time() - DAY_MS, toMs: +time() }]);
      const counting = { scope, facets: ALL_FACETS, byAgent: pick([[], ALL_FACETS]), bucketMs, ...period };
      expect(inOrder(await countRuns(db, counting))).toEqual(inOrder(await countDirectly(counting)));
    }
    await catchUp();
    const all = { scope, facets: ALL_FACETS, byAgent: ALL_FACETS };
    const counts = inOrder(await countRuns(db, all));
    expect(counts).toEqual(inOrder(await countDirectly(all)));

    // Closed slices are no longer read from the runs.
    await db.script("ALTER TABLE runs DISABLE TRIGGER USER");
    const shift = (by) => `UPDATE runs SET agent = ${by} WHERE started_at < (SELECT closed_before FROM rollup_horizon)`;
    await db.script(shift("agent || '!'"));
    expect(inOrder(await countRuns(db, all))).toEqual(counts);
    await db.script(`${shift("left(agent, 1)")}; ALTER TABLE runs ENABLE TRIGGER USER`);
  });

  test("each count is the length of its list", async () => {
    const from = new Date(Date.now() - 2.5 * DAY_MS);
    const counts = await countRuns(db, { scope, facets: ALL_FACETS, fromMs: +from });
    expect(new Set(counts.map(({ facet }) => facet))).toEqual(new Set(ALL_FACETS));
    for (const { facet, name } of counts) {
      const listed = await listRuns(db, { scope, from, ...FILTERS[facet](name) }, 1000);
      const own = counts.filter((count) => count.facet === facet && count.name === name);
      const total = (measure) => own.reduce((sum, count) => sum + count[measure], 0);
      expect([facet, name, total("runs"), total("reviewed"), total("falseAlarms")]).toEqual([
        facet,
        name,
        listed.length,
        listed.filter(({ review }) => review).length,
        listed.filter(({ review }) => review === "false_alarm").length,
      ]);
      expect(Math.max(...own.map(({ lastAtMs }) => lastAtMs))).toBe(+listed[0].startedAt);
    }
  });

  test("the rollups lead to just the runs that called a tool, page by page", async () => {
    for (const more of [{}, { agent: "x", from: new Date(Date.now() - DAY_MS), to: new Date() }]) {
      const filter = { scope, verdict: "judged", called: "b", ...more };
      const all = await listRuns(db, filter, 1000);
      expect(all.length).toBeGreaterThan(8);
      expect(await listCallers(db, filter, 1000)).toEqual(all);
      expect(await listCallers(db, { ...filter, cursor: all[2].cursor }, 5)).toEqual(all.slice(3, 8));
    }
  });

  test("a slice is not closed under a transaction that changed it and left no mark", async () => {
    await forgetRollups();
    const slow = new pg.Client(storeUrl);
    await slow.connect();
    await slow.query("BEGIN; UPDATE runs SET verdict = 'pass'");
    const stop = new AbortController();
    const impatient = { query: (text, values) => db.query(text, values).finally(() => stop.abort()) };
    await closeSlices(impatient, stop.signal);
    expect(await rollUp(db, 500)).toBe(0);
    await slow.query("COMMIT");
    await slow.end();
    await catchUp();
    expect(await countRuns(db, { scope, facets: ["verdict"] })).toMatchObject([{ name: "pass" }]);
  });

  test("a fresh run marks nothing, and runs that have gone leave no rollup", async () => {
    await db.script(`INSERT INTO runs (scope, id, name, agent, started_at, ended_at)
      VALUES ('production', 'fresh', 'fresh', 'x', now(), now()); UPDATE runs SET verdict = 'fail' WHERE id = 'fresh'`);
    expect(await db.query("TABLE stale_slices")).toEqual([]);
    await db.script("DELETE FROM runs");
    await catchUp();
    expect(await db.query("TABLE rollups")).toEqual([]);
  });
});
