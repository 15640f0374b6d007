// Short by default. docs/operations.md has the long form.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { SPAN_IDS } from "../../src/evidence/packs.js";
import { openProducer } from "../../src/kafka/producer.js";
import { connectPeer } from "../kafka/support.js";
import { folderWith, writewatch } from "../support/cli.js";
import { needKafka } from "../support/kafka.js";
import { needPostgres } from "../support/postgres.js";
import { startAgent } from "./agent.js";
import { SPANS_TOPIC, startCluster, VERDICTS_TOPIC } from "./cluster.js";
import { post, startExporter } from "./exporter.js";
import { faultInjector, KIND_COUNT } from "./faults.js";
import { compare, storeCounts } from "./outcome.js";
import { planRun, schemaFor } from "./shop.js";

function setting(name: string, fallback: number) {
  const value = Number(process.env[name] ?? fallback);
  if (!Number.isSafeInteger(value) || value < 1) throw new Error(`${name} must be a whole number above 0`);
  return value;
}

const SEED = setting("FAULTS_SEED", 1);
const RUNS = setting("FAULTS_RUNS", 1800);
const FAULTS = setting("FAULTS_COUNT", KIND_COUNT);

/** Each fault begins in the middle of its share of the runs, which takes at least this long. */
const SHARE_MS = 4000;
const TICKS = 40;
/** The agents wait for a monitor that is further behind, or the last runs would be judged with no fault in the way. */
const MAX_SHARES_BEHIND = 10;
const SETTLE_MS = 240_000;

const log = (line: string) => process.stderr.write(`${new Date().toISOString().slice(11, 19)} ${line}\n`);

function routesTo({ nodes, broker }) {
  const producer = openProducer(broker, { timeoutMs: 10_000 });
  onTestFinished(producer.close);
  let turn = 0;
  return {
    http: (body) => post(nodes[turn++ % nodes.length].url, body),
    kafka: (value) =>
      producer.send(SPANS_TOPIC, [{ value }]).then(
        (tooLarge) => tooLarge.length === 0,
        () => false,
      ),
  };
}

async function playWithFaults({ store }, agent, faults) {
  const judged = () => storeCounts(store.url, { runs: "runs WHERE revision > 0 AND merged_into IS NULL" });
  const playing = new Set();
  let started = 0;
  for (let share = 0; share < FAULTS; share++) {
    const due = started - (MAX_SHARES_BEHIND * RUNS) / FAULTS;
    await expect.poll(async () => (await judged()).runs, { timeout: SETTLE_MS, interval: 500 }).toBeGreaterThan(due);
    let begun = Promise.resolve();
    for (let tick = 1; tick <= TICKS; tick++) {
      if (tick === TICKS / 2) begun = faults.begin(share);
      while (started < Math.round(((share + tick / TICKS) * RUNS) / FAULTS)) {
        const run = agent.play(planRun(SEED, ++started)).then(() => playing.delete(run));
        playing.add(run);
      }
      await sleep(SHARE_MS / TICKS);
    }
    await begun;
  }
  await Promise.all([...playing, faults.allOver()]);
}

async function publishedRevisions(broker) {
  const peer = await connectPeer(broker.brokers);
  onTestFinished(peer.close);
  const offsets = await peer.admin.fetchTopicOffsets(VERDICTS_TOPIC);
  const messages = await peer.follow(VERDICTS_TOPIC);
  const total = offsets.reduce((sum, { high }) => sum + Number(high), 0);
  await expect.poll(() => messages.length, { timeout: SETTLE_MS }).toBe(total);
  return new Map(messages.map(({ key, value }) => [key, JSON.parse(value).revision]));
}

describe.skipIf(!(await needPostgres("faults")) || !(await needKafka("faults")))("three nodes under faults", () => {
  const timeout = 2 * SETTLE_MS + FAULTS * 30_000 + RUNS * 20;

  test(`lose nothing, and alert on the planted writes alone (FAULTS_SEED=${SEED})`, { timeout }, async () => {
    const cluster = await startCluster(schemaFor(RUNS));
    const { store, broker, hook, nodes } = cluster;
    onTestFailed(() => {
      for (const node of nodes) log(`${node.name} said last:\n${node.lastProblems().join("\n")}`);
      log(`Play it again with FAULTS_SEED=${SEED} FAULTS_RUNS=${RUNS} FAULTS_COUNT=${FAULTS}`);
    });
    const allReady = async () =>
      (await Promise.all(nodes.map((node) => node.readiness()))).flatMap((one) => one.reasons);
    await expect.poll(allReady).toEqual([]);
    // No run can pass before capture and the journal have begun.
    await expect.poll(() => storeCounts(store.url, { begun: "sources WHERE at_ms > 0" })).toEqual({ begun: 1 });

    const ending = new AbortController();
    onTestFinished(() => ending.abort());
    const exporter = startExporter(routesTo(cluster), ending.signal);
    const agent = startAgent(cluster.database.url, exporter, ending.signal);
    const faults = faultInjector(cluster, SEED, log);
    const startMs = Date.now();
    await playWithFaults(cluster, agent, faults);
    const seconds = Math.round((Date.now() - startMs) / 1000);

    const patiently = { timeout: SETTLE_MS, interval: 500 };
    await expect.poll(exporter.isIdle, patiently).toBe(true);
    expect(exporter.refusals).toEqual([]);
    await expect
      .poll(() => storeCounts(store.url, { spans: `spans, unnest(${SPAN_IDS})` }), patiently)
      .toEqual({ spans: exporter.counts.spans });
    const queues = {
      gathering: "dirty_traces",
      judging: "run_queue",
      alerting: "deliveries WHERE state = 'pending'",
      publishing: "verdict_outbox",
      sealing: "audit_unsealed",
    };
    await expect
      .poll(() => storeCounts(store.url, queues), patiently)
      .toEqual({ gathering: 0, judging: 0, alerting: 0, publishing: 0, sealing: 0 });
    await expect.poll(allReady).toEqual([]);

    const pages = hook.accepted.filter(({ type }) => type === "run.failed");
    const { made, flaws } = await compare({
      seed: SEED,
      runs: RUNS,
      storeUrl: store.url,
      alerted: new Set(pages.map(({ data }) => agent.namesByTrace.get(data.run.traceIds[0]))),
      published: await publishedRevisions(broker),
    });
    const stored = await storeCounts(store.url, {
      changes: "changes",
      entries: "audit_entries",
      gaps: "source_gaps WHERE from_ms > 0",
    });
    log(
      JSON.stringify({
        seed: SEED,
        runs: RUNS,
        seconds,
        ...made,
        ...exporter.counts,
        ...stored,
        faults: faults.counts,
      }),
    );
    expect(flaws).toEqual([]);
    expect(stored).toMatchObject({ changes: made.changes, gaps: 0 });
    expect(nodes.flatMap(({ surprises }) => surprises)).toEqual([]);

    const config = join(folderWith({ "writewatch.yaml": stringify(cluster.settings) }), "writewatch.yaml");
    const { stdout } = await writewatch(["audit", "verify", "--config", config, "--format", "json"]);
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, sealed: stored.entries, unsealed: 0 });
  });
});
