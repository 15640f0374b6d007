// One installation, whose store and watched database are first a release's and then today's.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { stringify } from "yaml";
import { folderWith } from "../support/cli.js";
import { freshDatabase, sqlOnce } from "../support/postgres.js";
import { call, TOKEN_AUTH, TOKENS } from "../support/requests.js";
import { type Build, printed, sdkOf, serve } from "./releases.js";
import { playRound, SHOP_SQL, verdictsOf } from "./shop.js";

/** `expect.poll` cannot be used in `beforeAll`. */
const eventually = (check: () => Promise<void>) => vi.waitFor(check, { timeout: 60_000, interval: 250 });

export async function openSite(release: Build, store: "embedded" | "Postgres", mode: "wal" | "triggers") {
  const dir = folderWith();
  const databaseUrl = await freshDatabase();
  await sqlOnce(databaseUrl, SHOP_SQL);

  const alerts = [];
  const receiver = createServer(async (request, response) => {
    alerts.push(JSON.parse(Buffer.concat(await request.toArray()).toString()));
    response.end();
  }).listen(0, "127.0.0.1");
  await once(receiver, "listening");

  const config = join(dir, "writewatch.yaml");
  // These variables take any text, so only a running monitor can show that they are read.
  const env = {
    WRITEWATCH_CONFIG: config,
    WRITEWATCH_HOST: "127.0.0.1",
    WRITEWATCH_DATA_DIR: join(dir, "data"),
    WRITEWATCH_RULES: join(release.root, "rules/demo"),
  };
  const settings = {
    port: 0,
    host: "localhost",
    storeUrl: store === "Postgres" ? await freshDatabase() : undefined,
    sources: [
      { name: "main", url: databaseUrl, mode },
      ...(store === "Postgres" ? [{ name: "scratch", url: await freshDatabase(), canary: true }] : []),
    ],
    alerts: { receivers: [{ name: "hook", type: "webhook", url: `http://127.0.0.1:${receiver.address().port}` }] },
    audit: { checkpointFile: "checkpoints.jsonl" },
    auth: TOKEN_AUTH,
  };
  const configure = (schedule: string | false) =>
    writeFileSync(config, stringify({ ...settings, canary: { schedule } }));
  configure(false);

  let node: Awaited<ReturnType<typeof serve>> | undefined;
  const site = {
    dir,
    env,
    databaseUrl,
    alerts,
    url: () => node.url,
    async start(build: Build, canarySchedule: string | false = false) {
      configure(canarySchedule);
      node = await serve(build, env);
      expect(new URL(node.url).hostname).toBe(env.WRITEWATCH_HOST);
      await eventually(() => site.ask("GET /readyz"));
    },
    stop: () => node?.stop(),
    async close() {
      await site.stop();
      receiver.close();
    },
    async ask(request: string, body?: unknown, token = TOKENS.admin) {
      const reply = await call(node, request, body, token);
      if (reply.status !== 200) throw new Error(`${request}: ${reply.status} ${JSON.stringify(reply.body)}`);
      return reply.body;
    },
    /** A path under /api/v1. Of a list, every page. */
    async get(path: string) {
      const reply = await site.ask(`GET /api/v1${path}`);
      while (reply.next) {
        const page = await site.ask(`GET /api/v1${path}${path.includes("?") ? "&" : "?"}cursor=${reply.next}`);
        Object.assign(reply, { items: [...reply.items, ...page.items], next: page.next });
      }
      return reply;
    },
    /** A command that asks the running monitor. */
    command: (build: Build, ...args: string[]) =>
      printed(build, [...args, "--url", node.url], { WRITEWATCH_TOKEN: TOKENS.admin }),
    async play(build: Build, round: number, token = TOKENS.ingest) {
      const verified = await playRound(await sdkOf(build), { url: node.url, token }, databaseUrl, round);
      await site.judged(round);
      return verified;
    },
    /** Waits until the runs of a round have ended with the verdicts that they should have. */
    async judged(round: number, options = {}) {
      const wanted = verdictsOf(round, options);
      const verdictOf = async (id: string) => {
        const { body } = await call(node, `GET /api/v1/runs/${id}`, undefined, TOKENS.viewer);
        return [id, body.ending === "open" ? "pending" : body.verdict];
      };
      const verdicts = async () => Object.fromEntries(await Promise.all(Object.keys(wanted).map(verdictOf)));
      await eventually(async () => expect(await verdicts()).toEqual(wanted));
    },
    delivered: () =>
      eventually(async () => expect(await site.ask("GET /metrics")).toContain('outbox_messages{receiver="hook"} 0')),
    /** Each metric's name with its type, and with each of its labels. */
    async metrics() {
      const text: string = await site.ask("GET /metrics");
      const labels = [...text.matchAll(/^(\w+)\{(.*)\}/gm)].flatMap(([, name, pairs]) =>
        [...pairs.matchAll(/(\w+)="/g)].map(([, label]) => `${name} by ${label}`),
      );
      return [...new Set([...text.match(/^# TYPE .*/gm), ...labels])].sort();
    },
  };
  return site;
}
export type Site = Awaited<ReturnType<typeof openSite>>;

/** Has the release prepare the database and fill the store. Gives what it then says, and leaves it stopped. */
export async function writeHistory(site: Site, release: Build) {
  await printed(release, ["setup", "--apply"], site.env);
  await site.start(release, "* * * * * *");
  const verified = await site.play(release, 0);
  await site.ask("POST /api/v1/runs/too-much-0/reviews", { decision: "confirmed", note: "Refunded in cents" });
  await site.ask("POST /api/v1/reviews", { decision: "false_alarm", runs: [{ id: "lost-write-0" }] });
  const silence = (agent: string) => site.ask("POST /api/v1/silences", { agent, reason: "A release", duration: "1d" });
  await silence("billing");
  await site.ask(`POST /api/v1/silences/${(await silence("sales")).id}/expire`);
  const issue = async (name: string) => (await site.ask("POST /api/v1/tokens", { name, role: "ingest" })).token;
  const tokens = { kept: await issue("kept"), revoked: await issue("revoked") };
  await site.ask("DELETE /api/v1/tokens/revoked");
  await eventually(async () => expect((await site.get("/canary/trend")).items.at(-1)?.status).toBe("green"));
  await site.delivered();
  const metrics = await site.metrics();
  await site.stop();

  // Without the canary's schedule, the store holds still while it is read.
  await site.start(release);
  const exported = join(site.dir, "export.jsonl");
  writeFileSync(exported, await site.ask("GET /api/v1/audit/export?from=2000-01-01"));
  const { key } = await site.get("/audit/status");
  const replies = await readStore(site);
  const testCase = await site.get("/runs/too-much-0/test-case");
  const overview = await site.get("/overview");
  const openApi = await site.ask("GET /openapi.json");
  await site.stop();
  return { verified, tokens, metrics, exported, key, replies, testCase, overview, openApi };
}

/** All that the API gives of the store, by path. */
async function readStore(site: Site) {
  const replies = {};
  const read = async (path: string) => {
    replies[path] = await site.get(path);
    return replies[path];
  };
  for (const { id, revision } of (await read("/runs")).items) {
    await read(`/runs/${id}`);
    for (let each = 1; each <= revision; each++) await read(`/runs/${id}/evidence?revision=${each}`);
  }
  for (const { id } of (await read("/incidents")).items) {
    for (const part of ["", "/runs", "/deliveries"]) await read(`/incidents/${id}${part}`);
  }
  for (const listed of (await read("/audit/entries")).items) {
    const entry = await read(`/audit/entries/${listed.id}`);
    // The newest entries are about to be sealed.
    for (const each of [listed, entry]) if (!each.sealed) delete each.sealed;
  }
  const { id, scope } = (await read("/canary/runs")).items.at(-1);
  for (const { runId } of (await read(`/canary/runs/${id}/results`)).items) {
    await read(`/runs/${encodeURIComponent(runId)}?scope=${scope}`);
  }
  await read(`/rule-versions/${(await read("/rules")).version}`);
  await read(`/row-history?table=tickets&key=${encodeURIComponent('{"id":2}')}`);
  const lists = ["/silences", "/tokens", "/run-filters", "/canary/trend", "/canary/grid", "/runs?review=open"];
  for (const path of [...lists, "/runs?verdict=fail&silent=true"]) await read(path);
  // The text of the SQL is no promise.
  delete (await read("/runs/too-much-0/undo")).sql;
  return replies;
}
