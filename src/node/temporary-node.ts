// A monitor that lives for one replay, and leaves nothing behind.
import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { destination, pino } from "pino";
import { sameDatabase, withOwnTarget } from "../canary/replay/own-target.js";
import { claimScratch, dropSchema } from "../canary/replay/scratch.js";
import type { Target } from "../canary/replay/target.js";
import { applySetUp, applySteps, plan } from "../capture/setup.js";
import { InputError, messageOf } from "../lib/errors.js";
import { connectPostgres } from "../store/db.js";
import { Settings } from "./settings.js";
import { startNode } from "./start.js";

export async function withTemporaryNode<T>(
  { storeUrl, scratchUrl }: { storeUrl?: string; scratchUrl?: string },
  work: (target: Target) => Promise<T>,
): Promise<T> {
  if (storeUrl && scratchUrl && sameDatabase(storeUrl, scratchUrl)) {
    throw new InputError("--store-url and --scratch-url must name two databases");
  }
  const name = `replay_${randomBytes(4).toString("hex")}`;
  const undo: (() => Promise<unknown>)[] = [];
  try {
    const dataDir = await mkdtemp(join(tmpdir(), "writewatch-replay-"));
    undo.push(() => rm(dataDir, { recursive: true, force: true }));
    const sources = scratchUrl ? [{ name, url: scratchUrl, canary: true }] : [];
    const settings = Settings.parse({ port: 0, dataDir, sources, canary: { schedule: false } });

    for (const source of settings.sources) {
      const scratch = connectPostgres(source.url, 1);
      const roles = { monitor: scratch, owner: scratch };
      undo.push(() => scratch.close());
      await claimScratch(scratch);
      // A slot that is left behind would keep the server's WAL for ever.
      undo.push(async () => applySteps((await plan(source, roles, true)).steps, roles));
      await applySetUp(source, scratch);
    }
    if (storeUrl) {
      // In a schema of its own, this node cannot take up the work of a monitor whose store the database may be.
      const [store, schema] = [connectPostgres(storeUrl, 1), `writewatch_${name}`];
      undo.push(() => store.close());
      await store.script(`CREATE SCHEMA ${schema}`).catch((cause) => {
        throw new Error(`cannot open the store: ${messageOf(cause)}`, { cause });
      });
      undo.push(() => dropSchema(store, schema));
      const url = new URL(storeUrl);
      url.searchParams.set("options", `${url.searchParams.get("options") ?? ""} -c search_path=${schema}`);
      settings.storeUrl = url.href;
    }
    const node = await startNode(settings, pino({ level: "error" }, destination(2)));
    undo.push(node.stop);
    return await withOwnTarget(node.canary, work);
  } finally {
    for (const step of undo.reverse()) {
      await step().catch((error) => console.error(`writewatch: could not clean up after ${name}: ${messageOf(error)}`));
    }
  }
}
