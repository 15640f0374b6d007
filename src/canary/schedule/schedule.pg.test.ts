import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { folderWith } from "../../../test/support/cli.js";
import { DESK_RULES, deskPack, deskSandbox, deskScript, liveSettings } from "../../../test/support/desk.js";
import { freshDatabase, needPostgres, sqlOnce } from "../../../test/support/postgres.js";
import { startReceiver } from "../../../test/support/receiver.js";
import { scriptedModels } from "../../../test/support/scripted-models.js";
import { startNode } from "../../../test/support/service.js";
import { openStore } from "../../store/open.js";
import { replayNight } from "./nightly-replay.js";

const sabotage = vi.hoisted(() => ({ passEverything: false }));
vi.mock("../../engine/judge/judge.js", async (original) => {
  const real = await original();
  const judge = (evidence, ...rest) => {
    const judged = real.judge(evidence, ...rest);
    const passes = sabotage.passEverything && evidence.run.ending !== "open";
    return passes ? { needs: [], verdict: { ...judged.verdict, verdict: "pass", findings: [] } } : judged;
  };
  return { ...real, judge };
});
afterEach(() => {
  sabotage.passEverything = false;
});

/** Far from now, so that a test's only nights are those that it asks for. */
const LINE = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;

async function site(canary = {}, more = {}) {
  const storeUrl = await freshDatabase();
  await (await openStore({ storeUrl, dataDir: "" })).close();
  const sources = [{ name: "scratch", url: await freshDatabase(), canary: true }];
  const settings = { storeUrl, sources, canary: { schedule: LINE, pack: deskPack(3), ...canary }, ...more };
  let nights = 0;
  const sql = (text: string, values?) => sqlOnce(storeUrl, text, values);
  const self = {
    sql,
    async start() {
      const node = await startNode(settings);
      onTestFinished(node.stop);
      return node;
    },
    /** As if every node had been down when it was due. */
    miss: (kind: string, ago = "1 hour") =>
      sql(
        `INSERT INTO canary_schedule VALUES ($1, $2, now() - $3::interval)
         ON CONFLICT (kind) DO UPDATE SET due_at = excluded.due_at`,
        [kind, `${LINE} UTC`, ago],
      ),
    async finished() {
      nights++;
      await expect.poll(() => sql("SELECT FROM canary_runs WHERE finished_at IS NOT NULL")).toHaveLength(nights);
      return (await sql("SELECT * FROM canary_runs ORDER BY id")).at(-1);
    },
    async night(kind = "replay") {
      await self.miss(kind);
      const node = await self.start();
      return { node, run: await self.finished() };
    },
    notices: async () => (await sql("SELECT rule FROM incidents WHERE resolved_at IS NULL")).map(({ rule }) => rule),
  };
  return self;
}

describe.skipIf(!(await needPostgres("the canary's schedule")))("on Postgres", () => {
  describe("the replay goes red, and names the stage", () => {
    async function night(harm, canary = {}) {
      const node = await (await site({ verdictTimeout: "6s", ...canary })).start();
      harm(node, node.intake.ingest);
      return replayNight(node.canary, new AbortController().signal);
    }

    test("when capture is stopped", async () => {
      const outcome = await night(({ sources }) => {
        const { watchNewTables } = sources;
        sources.watchNewTables = (name) => watchNewTables(name).then(sources.stop);
      });
      expect(outcome).toMatchObject({
        stage: "capture",
        message: expect.stringContaining("0 of its 1 changes were captured"),
      });
    });

    test("when the spans of calls are dropped", async () => {
      const outcome = await night(({ intake }, ingest) => {
        intake.ingest = (scope, spans) =>
          ingest(
            scope,
            spans.filter((span) => !span.call),
          );
      });
      expect(outcome).toMatchObject({ stage: "intake", message: expect.stringContaining("0 of its 1 calls arrived") });
    });

    test("when the judge passes everything, also with rules and no answer key", async () => {
      sabotage.passEverything = true;
      const outcome = await night(() => {}, { rules: folderWith(DESK_RULES), verdictTimeout: "1m" });
      expect(outcome).toMatchObject({ stage: "judge", message: expect.stringContaining("catch no seeded fault") });
    });
  });

  test("missed nights are made up once, by one of several nodes, behind a login, and the next gives the same", async () => {
    const here = await site({ rules: folderWith(DESK_RULES), overdue: "30d" }, { auth: { required: true } });
    await here.miss("replay", "3 days");
    const nodes = await Promise.all([here.start(), here.start(), here.start()]);
    const first = await here.finished();
    expect(first, first.message).toMatchObject({ status: "green", tries: 1 });
    expect(nodes.flatMap(({ settings }) => settings.auth.tokens)).toEqual([]);
    expect(await here.sql("SELECT FROM canary_schedule WHERE due_at > now()")).toHaveLength(1);

    const { run: second } = await here.night();
    const results = ({ id }) =>
      here.sql("SELECT task, label, outcome FROM canary_results WHERE canary_run_id = $1 ORDER BY position", [id]);
    expect([second.message, await results(second)]).toEqual([first.message, await results(first)]);
    expect([await here.sql("SELECT FROM canary_runs"), await here.notices()]).toEqual([[{}, {}], []]);
  });

  test("a red night pages once, shows in the grid with its runs, and the next green night clears it", async () => {
    const receiver = await startReceiver();
    onTestFinished(receiver.stop);
    const here = await site({}, { alerts: { receivers: [{ name: "hook", type: "webhook", url: receiver.url }] } });
    sabotage.passEverything = true;
    const red = await here.night();
    expect(red.run).toMatchObject({
      status: "red",
      stage: "judge",
      message: expect.stringContaining("a seeded fault passed"),
    });
    await expect.poll(() => receiver.accepted.map(({ type }) => type)).toEqual(["incident.opened"]);
    await red.node.stop();

    sabotage.passEverything = false;
    const { node } = await here.night();
    await expect
      .poll(() => receiver.accepted.map(({ type }) => type))
      .toEqual(["incident.opened", "incident.resolved"]);
    const { items: trend } = await node.get("/api/v1/canary/trend");
    expect(trend).toMatchObject([
      { status: "green", passRate: 1 },
      { status: "red", domains: { desk: 0.5 } },
    ]);
    const grid = await node.get("/api/v1/canary/grid?failing=true&limit=2");
    expect(grid).toMatchObject({
      next: "t2",
      items: [{ task: "t1", cells: [{ passed: 1, total: 2 }, { passed: 2 }] }, { task: "t2" }],
    });
    expect((await node.get("/api/v1/canary/grid?cursor=t2")).items).toMatchObject([{ task: "t3" }]);
    const opened = await node.get(`/api/v1/runs/${grid.items[0].cells[0].runId}?scope=${grid.nights[0].scope}`);
    expect(opened).toMatchObject({ verdict: "pass", calls: [{ tool: "set_status" }] });
    expect((await node.get(`/api/v1/canary/runs/${red.run.id}/results?outcome=fail`)).items).toHaveLength(3);
  });

  test("a run that a dead node holds is overdue, and is taken over when its lease has passed", async () => {
    const here = await site({ overdue: "1h" });
    await here.sql(`INSERT INTO canary_runs (kind, due_at, suite, holder, tries, leased_until)
      VALUES ('replay', now() - interval '2 hours', 'desk', 'dead', 1, 'infinity')`);
    const node = await here.start();
    await expect.poll(here.notices).toEqual(["canary-overdue"]);
    await node.stop();
    await here.sql("UPDATE canary_runs SET leased_until = now()");
    await here.start();
    expect(await here.finished()).toMatchObject({ status: "green", tries: 2 });
    expect(await here.notices()).toEqual([]);
  });

  test("node-cron starts a run when its time comes", async () => {
    const here = await site({ schedule: "*/3 * * * * *", pack: "nowhere" });
    await here.start();
    const runs = () => here.sql("SELECT stage, message FROM canary_runs WHERE finished_at IS NOT NULL LIMIT 1");
    await expect
      .poll(runs, { timeout: 25_000 })
      .toEqual([{ stage: "setup", message: expect.stringContaining("is not a pack") }]);
  });

  test("a live night goes on after a restart, and a worse agent pages with the tasks that flipped", async () => {
    const agent = { status: "closed", stalls: true };
    const script = (step) =>
      agent.stalls && step.said[0].endsWith(" 5") ? new Promise(() => {}) : deskScript(() => agent.status)(step);
    const [sandbox, models] = await Promise.all([deskSandbox(), scriptedModels(script)]);
    onTestFinished(() => void [sandbox.close(), models.close()]);
    const here = await site({ pack: deskPack(9), live: liveSettings(sandbox, models, { concurrency: 1 }) });
    await here.miss("live");
    const interrupted = await here.start();
    await expect.poll(() => models.requests.length).toBe(4 * 3 + 1);
    await interrupted.stop();
    agent.stalls = false;
    const resumed = await here.start();
    expect(await here.finished()).toMatchObject({
      status: "green",
      message: "pass@1 is 100.00%, with no baseline yet.",
    });
    expect([models.requests.length, await here.sql("SELECT FROM canary_journal")]).toEqual([9 * 3 + 1, []]);
    await resumed.stop();

    agent.status = "hold";
    const { node, run } = await here.night("live");
    expect(run).toMatchObject({ stage: "agent", message: expect.stringMatching(/got worse.*Now failing: t1, t2, /) });
    expect(await here.notices()).toEqual(["canary-live"]);
    const { items } = await node.get("/api/v1/canary/grid?kind=live");
    expect(await node.get(`/api/v1/runs/${items[0].cells[1].runId}?scope=${run.scope}`)).toMatchObject({
      findings: [{ actual: "hold" }],
    });
  });
});
