// What docs/operations.md says of many nodes, of a store that is down, and of backups.

import { execFile } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { setUpSource } from "../../src/capture/setup.js";
import { SPAN_COUNT } from "../../src/evidence/packs.js";
import { dropSlots } from "../support/capture.js";
import { folderWith, writewatch } from "../support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";
import { postgresBin, startPostgres } from "../support/postgres-server.js";
import { spawnNode, startNode } from "../support/service.js";
import { runLike, send, trace } from "../support/story.js";
import { otlpBody, post } from "./exporter.js";

const rules = folderWith({
  "rules.yaml": "contracts: { note: { writes: [{ insert: notes, expect: { text: args.text } }] } }",
});

async function newSource(name = "main") {
  const source = { name, url: await freshDatabase() };
  await sqlOnce(source.url, "CREATE TABLE notes (id serial PRIMARY KEY, text text)");
  await setUpSource(source);
  onTestFinished(() => dropSlots(source.url));
  return source;
}

async function ownNode(settings, start = startNode) {
  const node = await start({ rules, ...settings });
  onTestFinished(async () => void (await node.stop()));
  return node;
}

const capturing = (storeUrl, sources = 1) =>
  expect.poll(() => sqlOnce(storeUrl, "SELECT FROM sources WHERE at_ms > 0")).toHaveLength(sources);

/** A run that is asked to note "right", and writes `text`. Gives its spans. */
async function noteRun(id, source, text = "right") {
  const story = trace({ "writewatch.run.id": id });
  const call = story.call("note", { text: "right" });
  await sqlOnce(source.url, `${call.mark} INSERT INTO notes (text) VALUES ('${text}')`);
  return [call, story.end()];
}

describe.skipIf(!(await needPostgres("many nodes")))("nodes", () => {
  test("another takes the slot of one that is killed, and judges what was written meanwhile", async ({ annotate }) => {
    const source = await newSource();
    const settings = { storeUrl: await freshDatabase(), sources: [source] };
    const holder = await ownNode(settings, spawnNode);
    await capturing(settings.storeUrl);
    const heir = await ownNode(settings);
    // This renews the holder's lease, so all of it has to run out.
    expect(await heir.sources.fence("main", 60_000)).toBe(true);

    const killedAtMs = Date.now();
    await holder.stop("SIGKILL");
    await send(heir, await noteRun("right", source));
    await send(heir, await noteRun("wrong", source, "wrong"));
    expect(await heir.sources.fence("main", 60_000)).toBe(true);
    await annotate(`capture had caught up ${Date.now() - killedAtMs} ms after the kill`);
    await runLike(heir, "right", { verdict: "pass", revisions: [{ verdict: "pass" }] });
    await runLike(heir, "wrong", { verdict: "fail", findings: [{ column: "text" }] });
  });

  test("one that gets SIGTERM under load keeps all that it acknowledged, frees its slot, and exits with 0", async () => {
    const settings = { storeUrl: await freshDatabase(), sources: [await newSource()] };
    const node = await ownNode(settings, spawnNode);
    await capturing(settings.storeUrl);
    const acknowledged = [];
    const senders = Array.from({ length: 8 }, async () => {
      for (;;) {
        const story = trace();
        if (!(await post(node.url, otlpBody([story.call("look").span, story.end().span])))) return;
        acknowledged.push(story.traceId);
      }
    });
    await expect.poll(() => acknowledged.length).toBeGreaterThan(200);
    expect(await node.stop("SIGTERM")).toBe(0);
    await Promise.all(senders);

    const stored = await sqlOnce(settings.storeUrl, `SELECT trace_id FROM spans GROUP BY 1 HAVING ${SPAN_COUNT} = 2`);
    expect(stored.map((row) => row.trace_id).sort()).toEqual(acknowledged.sort());
    const left = `SELECT holder FROM sources WHERE holder IS NOT NULL
      UNION ALL SELECT 'a run' FROM run_queue WHERE leased_until IS NOT NULL
      UNION ALL SELECT 'an entry' FROM audit_unsealed`;
    expect(await sqlOnce(settings.storeUrl, left)).toEqual([]);
  });

  test("one whose store is down is alive but not ready, acknowledges nothing, and recovers by itself", async () => {
    const [store, source] = await Promise.all([startPostgres(), newSource()]);
    onTestFinished(() => store.remove());
    const node = await ownNode({ storeUrl: store.url, sources: [source] });
    await capturing(store.url);
    const statusOf = async (path) => (await fetch(node.url + path)).status;
    expect(await statusOf("/readyz")).toBe(200);

    await store.stop("immediate");
    const spans = await noteRun("meanwhile", source);
    expect([await statusOf("/healthz"), await statusOf("/readyz")]).toEqual([200, 503]);
    expect((await node.get("/readyz")).reasons).toEqual([expect.stringContaining("the store does not answer")]);
    expect(await post(node.url, otlpBody(spans.map(({ span }) => span)))).toBe(false);

    await store.start();
    await expect.poll(() => statusOf("/readyz")).toBe(200);
    await send(node, spans);
    await runLike(node, "meanwhile", { verdict: "pass" });
  });

  test("watch two databases at once, and one that is down holds up only the agents that write to it", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const shop = await newSource("shop");
    const billing = { name: "billing", url: server.url, agents: ["billing"] };
    await sqlOnce(billing.url, "CREATE TABLE invoices (id serial PRIMARY KEY, total int)");
    await setUpSource(billing);
    const settings = { storeUrl: await freshDatabase(), sources: [shop, billing] };
    const [one, other] = [await ownNode(settings), await ownNode(settings)];
    await capturing(settings.storeUrl, 2);

    const story = trace({ "writewatch.run.id": "both" }, { service: "billing" });
    const call = story.call("note", { text: "right" });
    await sqlOnce(shop.url, `${call.mark} INSERT INTO notes (text) VALUES ('right')`);
    await sqlOnce(billing.url, `${call.mark} INSERT INTO invoices (total) VALUES (5)`);
    await server.stop();
    await send(other, [call, story.end()]);
    await send(other, await noteRun("shop alone", shop));
    await runLike(one, "shop alone", { verdict: "pass" });
    await runLike(one, "both", { verdict: "pending" });
    expect(await one.get("/readyz")).toMatchObject({ ready: true });

    await server.start();
    await runLike(one, "both", {
      verdict: "fail",
      changes: [{ source: "billing" }, { source: "shop" }],
      findings: [{ kind: "extra_effect", table: "invoices" }],
    });
  });

  test.each([
    ["a backup taken while they ran shows its gap and its cut trail", false],
    ["a backup taken after they stopped loses nothing", true],
  ])("on a store restored from %s", async (_what, stopFirst) => {
    const source = await newSource();
    const dir = folderWith();
    const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
    const settings = { sources: [source], audit: { key, checkpointFile: join(dir, "checkpoints.jsonl") } };
    const [firstUrl, storeUrl, bin] = await Promise.all([freshDatabase(), freshDatabase(), postgresBin()]);
    const run = (program, ...args) => promisify(execFile)(join(bin, program), args);
    const first = await ownNode({ ...settings, storeUrl: firstUrl });
    await capturing(firstUrl);
    await send(first, await noteRun("before", source));
    await runLike(first, "before", { verdict: "pass" });
    if (stopFirst) await first.stop();
    await run("pg_dump", "--format=custom", `--file=${join(dir, "store.dump")}`, firstUrl);
    const since = await noteRun("since", source);
    if (!stopFirst) {
      await send(first, since);
      await runLike(first, "since", { verdict: "pass" });
      await first.stop();
    }

    await run("pg_restore", "--no-owner", `--dbname=${storeUrl}`, join(dir, "store.dump"));
    const config = join(folderWith({ "writewatch.yaml": stringify({ ...settings, storeUrl }) }), "writewatch.yaml");
    const verified = JSON.parse((await writewatch(["audit", "verify", "--config", config, "--format", "json"])).stdout);
    expect(verified).toMatchObject(stopFirst ? { ok: true } : { flaw: { kind: "tail_cut" } });

    const second = await ownNode({ ...settings, storeUrl });
    expect(await second.sources.fence("main", 60_000)).toBe(true);
    await send(second, since);
    await runLike(second, "before", { verdict: "pass" });
    await runLike(second, "since", { verdict: stopFirst ? "pass" : "inconclusive" });
    await send(second, await noteRun("after", source));
    await runLike(second, "after", { verdict: "pass" });
    const notices = async () => (await second.get("/api/v1/incidents")).items.map(({ rule }) => rule);
    await expect.poll(notices).toEqual(stopFirst ? [] : ["capture-gap"]);
  });
});
