// Writewatch's side of capture-vs-debezium, in a process of its own as Debezium's is.
// For each slot that is named on standard input, it prints the changes a second from its first batch to its last.
import { createInterface } from "node:readline";
import { catalogReader } from "../../dist/capture/catalog.js";
import { SourceSettings } from "../../dist/capture/settings.js";
import { walFeed } from "../../dist/capture/wal.js";
import { connectPostgres } from "../../dist/store/db.js";

const [name, url, changes] = process.argv.slice(2) as [string, string, string];
const db = connectPostgres(url);

for await (const slot of createInterface({ input: process.stdin })) {
  const settings = SourceSettings.parse({ name, url, slot });
  const feed = walFeed(settings, db, catalogReader(db, settings));
  const { from } = await feed.open(undefined, "benchmark");
  const done = new AbortController();
  let [seen, seenAtStart, startMs, rate] = [0, 0, 0, 0];
  const reading = feed.read({
    from,
    generation: 1,
    keepUnmarked: () => () => true,
    signal: done.signal,
    async store(batch) {
      seen += batch.changes.filter(({ after, marker }) => after && marker).length;
      if (seenAtStart === 0) [seenAtStart, startMs] = [seen, performance.now()];
      if (seen < Number(changes)) return;
      rate ||= (1000 * (seen - seenAtStart)) / (performance.now() - startMs);
      done.abort();
    },
  });
  console.log(await reading.catch((error) => (done.signal.aborted ? rate : Promise.reject(error))));
}
await db.close();
