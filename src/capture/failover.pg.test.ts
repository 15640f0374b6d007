// A real standby is promoted behind one address, as a cluster manager does it.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { freshDatabase, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { postgresOfVersion, startPostgres } from "../../test/support/postgres-server.js";
import { startNode } from "../../test/support/service.js";
import { runLike, send, trace } from "../../test/support/story.js";
import { LONG, need } from "../../test/support/tools.js";
import { checkSource } from "./check-source.js";
import { SourceSettings } from "./settings.js";
import { setUpSource } from "./setup.js";

const MODES = ["wal", "triggers"];
const bin = (await needPostgres("failover")) && (await need("failover", () => postgresOfVersion(18)));

/** An address that leads to the port last given. */
async function floatingAddress(url) {
  let { port } = new URL(url);
  const proxy = createServer((near) => {
    const far = connect(Number(port), "127.0.0.1");
    near.pipe(far).pipe(near);
    for (const socket of [near, far]) socket.on("error", () => [near.destroy(), far.destroy()]);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close());
  return {
    url: Object.assign(new URL(url), { port: proxy.address().port }).href,
    moveTo(server) {
      port = new URL(server.url).port;
    },
  };
}

/** Each mode is a source, with a table and an agent of its name. */
async function cluster(programs, standbySettings) {
  const primary = await startPostgres({}, { bin: programs });
  onTestFinished(() => primary.remove());
  await sqlOnce(primary.url, MODES.map((mode) => `CREATE TABLE ${mode} (id text PRIMARY KEY)`).join(";"));
  const address = await floatingAddress(primary.url);
  const standby = await startPostgres(standbySettings, { bin: programs, standbyOf: primary.url });
  onTestFinished(() => standby.remove());
  const sources = MODES.map((mode) => ({ name: mode, mode, url: address.url, tables: [mode], agents: [mode] }));
  for (const source of sources) await setUpSource(source);
  const settings = { sources, storeUrl: await freshDatabase() };
  let node: Awaited<ReturnType<typeof startNode>> | undefined;
  onTestFinished(() => node?.stop());
  const rig = {
    primary,
    standby,
    sources,
    async startMonitor() {
      node = await startNode(settings);
      for (const mode of MODES) await expect.poll(() => node.sources.fence(mode, 1000)).toBe(true);
    },
    async stopMonitor() {
      await node.stop();
      node = undefined;
    },
    /** Commits a right write for each agent. The function that it gives sends the spans, and waits for a verdict. */
    async write(name) {
      const runs = [];
      for (const mode of MODES) {
        const id = `${name}-${mode}`;
        const run = trace({ "writewatch.run.id": id }, { service: mode });
        const call = run.call("add");
        await sqlOnce(address.url, `${call.mark} INSERT INTO ${mode} VALUES ('${id}')`);
        runs.push({ id, spans: [call, run.end([{ table: mode, op: "insert", key: { id } }])] });
      }
      return async (verdict) => {
        for (const { spans } of runs) await send(node, spans);
        for (const { id } of runs) await runLike(node, id, { verdict, changes: [{ key: { id } }], findings: [] });
      };
    },
    async replicated() {
      const [{ lsn }] = await sqlOnce(primary.url, "SELECT pg_current_wal_lsn() AS lsn");
      await expect
        .poll(() => sqlOnce(standby.url, "SELECT WHERE pg_last_wal_replay_lsn() >= $1", [lsn]))
        .toHaveLength(1);
    },
    async failOver() {
      await primary.stop("immediate");
      await standby.promote();
      address.moveTo(standby);
    },
    gaps: async () => (await node.sources.health()).map(({ lastGap }) => lastGap?.reason),
  };
  return rig;
}

async function withCopiedSlot() {
  const rig = await cluster(bin, { hot_standby_feedback: "on", sync_replication_slots: "on" });
  const [{ slot_name: slot }] = await sqlOnce(rig.primary.url, "SELECT * FROM pg_replication_slots WHERE failover");
  // As the first release made it.
  await sqlOnce(rig.primary.url, `SELECT pg_drop_replication_slot('${slot}')`);
  await sqlOnce(rig.primary.url, `SELECT pg_create_logical_replication_slot('${slot}', 'pgoutput')`);
  await rig.startMonitor();
  await expect
    .poll(async () => {
      // A copy is usable once the slot has passed the standby's oldest transaction. This hurries both along.
      await sqlOnce(
        rig.primary.url,
        "SELECT pg_log_standby_snapshot(), pg_logical_emit_message(true, 'writewatch.fence', '')",
      );
      await sqlOnce(rig.standby.url, "SELECT pg_reload_conf()");
      return sqlOnce(rig.standby.url, "SELECT FROM pg_replication_slots WHERE synced AND NOT temporary");
    })
    .toHaveLength(1);
  return rig;
}

async function cutOffStandby({ standby }) {
  await sqlOnce(standby.url, "ALTER SYSTEM SET primary_conninfo = ''");
  await sqlOnce(standby.url, "SELECT pg_reload_conf()");
  await expect.poll(() => sqlOnce(standby.url, "SELECT FROM pg_stat_wal_receiver")).toEqual([]);
}

async function takesBackLostPasses(rig) {
  await rig.replicated();
  await cutOffStandby(rig);
  const lost = await rig.write("lost");
  await lost("pass");
  await rig.stopMonitor();
  await rig.failOver();
  // The new primary uses the lost positions and transaction ids again, and goes past them.
  const early = await rig.write("early");
  await sqlOnce(rig.standby.url, "SELECT pg_switch_wal()");
  await rig.startMonitor();
  expect(await rig.gaps()).toEqual(MODES.map(() => expect.stringContaining("a standby that was behind")));
  await lost("inconclusive");
  await (await rig.write("later"))("pass");
  return early;
}

describe.skipIf(!bin)("a failover", () => {
  test("to a standby that has everything loses no change, and gives no gap", async () => {
    const rig = await withCopiedSlot();
    const checks = [];
    for await (const check of checkSource(SourceSettings.parse(rig.sources[0]), false)) checks.push(check);
    expect(JSON.stringify(checks)).toContain("Name the standby's slot in synchronized_standby_slots");
    await rig.stopMonitor();
    const before = await rig.write("before");
    await rig.replicated();
    await rig.failOver();
    const after = await rig.write("after");
    await rig.startMonitor();
    await before("pass");
    await after("pass");
    expect(await rig.gaps()).toEqual([undefined, undefined]);
  });

  test("to a standby that was behind takes back the passes of what it lost, and skips no new change", async () => {
    const early = await takesBackLostPasses(await withCopiedSlot());
    await early("inconclusive");
  });

  test.runIf(LONG)("takes back those passes on Postgres 14 too, which loses the slot", async () => {
    const rig = await cluster(await postgresOfVersion(14), {});
    await rig.startMonitor();
    await takesBackLostPasses(rig);
  });
});
