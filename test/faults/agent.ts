// Plays planned runs against the watched database.
import { setTimeout as sleep } from "node:timers/promises";
import { connectPostgres } from "../../src/store/db.js";
import { trace } from "../support/story.js";
import { pick } from "./random.js";
import { sqlOf } from "./shop.js";

export function startAgent(databaseUrl: string, exporter, signal: AbortSignal) {
  const database = connectPostgres(databaseUrl, 4);
  signal.addEventListener("abort", () => database.close());
  const namesByTrace = new Map();

  async function commit(sql: string) {
    for (;;) {
      signal.throwIfAborted();
      try {
        return await database.script(sql);
      } catch (error) {
        // Class 57 is a server that is stopping or starting. Its other errors are the test's own.
        if (error.severity && !error.code.startsWith("57")) throw error;
        await sleep(500);
      }
    }
  }

  async function play({ name, calls, carrierSql, random }) {
    const named = { "writewatch.run.id": name };
    // Where only the last span names the run, the monitor first knows it by its trace id.
    const story = trace(random() < 0.7 ? named : {});
    namesByTrace.set(story.traceId, name);
    const routes = pick(random, [["http"], ["kafka"], ["http", "kafka"]]);
    const finish = ({ span }) =>
      exporter.add({ ...span, endTimeUnixNano: `${Date.now()}000000` }, pick(random, routes), random);

    for (const { tool, args, result, ok, changes } of calls) {
      const call = story.call(tool, args, { result, failed: !ok, atMs: Date.now() });
      if (changes.length > 0) await commit(call.mark + changes.map(sqlOf).join(""));
      finish(call);
      // Calls are put in order by their start, so no two may share a millisecond.
      await sleep(2 + random() * 50);
    }
    finish(story.root({ ...named, "writewatch.run.calls": story.calls }));
    if (carrierSql) await commit(carrierSql);
  }

  return { play, namesByTrace };
}
