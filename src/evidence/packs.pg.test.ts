import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { freshDatabase, needPostgres } from "../../test/support/postgres.js";
import { connectStore } from "../store/db.js";
import { migrate } from "../store/open.js";
import { changesOfSpans, changesOfTraces, countChanges, insertChanges, measureMarkers, OWN_CHANGE } from "./changes.js";
import { repackTraces } from "./repack.js";
import { insertSpans, measureSelections, measureTraces, readOutline, readSelections, readTraces } from "./spans.js";
import { countItems } from "./weight.js";

/** Texts that look like a pack's own separators and keys, and one that is too large to be packed. */
const TEXTS = ["plain", ",\n", '"position":"p1"', "é😀\u0000\\", "x".repeat(20_000)];

/** Up to eight items, sent in groups that overlap, with the trace sometimes packed again in between. */
const deliveries = fc.record({
  texts: fc.array(fc.constantFrom(...TEXTS), { minLength: 8, maxLength: 8 }),
  steps: fc.array(fc.record({ places: fc.uniqueArray(fc.nat(7), { minLength: 1 }), repack: fc.boolean() }), {
    minLength: 1,
    maxLength: 4,
  }),
});

const itemsOf = (all) => all.reduce((sum, one) => sum + countItems(JSON.stringify(one)), 0);
const sortedBy = (items, key) => items.toSorted((a, b) => (a[key] < b[key] ? -1 : 1));

describe.skipIf(!(await needPostgres("packs")))("packs", () => {
  let db: ReturnType<typeof connectStore>;
  let traces = 0;
  beforeAll(async () => {
    db = connectStore(await freshDatabase());
    await migrate(db);
  });
  afterAll(() => db.close());

  async function deliver(steps, all, traceId, insert) {
    for (const { places, repack } of steps) {
      await insert(places.map((place) => all[place]));
      if (repack) await repackTraces(db, [traceId]);
    }
    return all.filter((_, place) => steps.some(({ places }) => places.includes(place)));
  }

  const spanOf = (traceId, place, reply) => ({
    traceId,
    spanId: `s${place}`,
    startMs: 1,
    endMs: 2,
    reply,
    offers: Array(place).fill("t"),
  });
  const changeOf = (traceId, place, note) => ({
    source: "main",
    table: "notes",
    op: "insert",
    key: { id: place },
    before: null,
    after: { id: place, note, tags: Array(place).fill(0) },
    position: `p${place}`,
    committedAtMs: 1,
    marker: { traceId, spanId: `s${place % 2}`, via: "tool" },
  });

  test("hold each span once, however the spans were grouped and repeated", async () => {
    const property = fc.asyncProperty(deliveries, async ({ texts, steps }) => {
      const traceId = `t${++traces}`;
      const all = texts.map((text, place) => spanOf(traceId, place, text));
      const sent = await deliver(steps, all, traceId, (spans) => insertSpans(db, "production", spans));

      expect(sortedBy((await readTraces(db, [traceId]))[0].spans, "spanId")).toEqual(sent);
      expect(await measureTraces(db, [traceId])).toMatchObject([{ spans: sent.length }]);
      expect((await readOutline(db, traceId, 100))[0].spans).toHaveLength(sent.length);
      const selections = [["s0", "s3", "s7"], ["s3"], ["none"]].map((spanIds) => ({
        traceId,
        scope: "production" as const,
        spanIds,
      }));
      const wanted = selections.map(({ spanIds }) => sent.filter(({ spanId }) => spanIds.includes(spanId)));
      expect((await readSelections(db, selections)).map(({ spans }) => sortedBy(spans, "spanId"))).toEqual(wanted);
      const sizes = (await measureSelections(db, selections)).map((size) => [size?.spans ?? 0, size?.items ?? 0]);
      expect(sizes).toEqual(wanted.map((spans) => [spans.length, itemsOf(spans)]));
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test("hold each span once when senders overlap in time too", async () => {
    const traceId = `t${++traces}`;
    const [a, b, c] = [0, 1, 2].map((place) => spanOf(traceId, place, "hello"));
    const waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let second: Promise<void>;
    await db.transaction(async (tx) => {
      await insertSpans(tx, "production", [a, b]);
      second = insertSpans(db, "production", [b, c]);
      await expect.poll(() => db.query(waiting)).toHaveLength(1);
    });
    await second;
    expect(sortedBy((await readTraces(db, [traceId]))[0].spans, "spanId")).toEqual([a, b, c]);
  });

  test("hold each change once, and every row of the table finds its own", async () => {
    const property = fc.asyncProperty(deliveries, async ({ texts, steps }) => {
      const traceId = `t${++traces}`;
      const all = texts.map((text, place) => changeOf(traceId, place, text));
      const sent = await deliver(steps, all, traceId, (changes) => insertChanges(db, changes, "production"));

      expect(sortedBy(await changesOfTraces(db, [traceId], "production"), "position")).toEqual(sent);
      const own = await db.query(`SELECT ${OWN_CHANGE} AS body FROM changes WHERE trace_id = $1 ORDER BY position`, [
        traceId,
      ]);
      expect(own.map(({ body }) => JSON.parse(body))).toEqual(sent);
      const odd = sent.filter(({ marker }) => marker.spanId === "s1");
      expect(sortedBy(await changesOfSpans(db, traceId, ["s1"], "production"), "position")).toEqual(odd);
      const ofOdd = (rows) => rows.find(({ spanId }) => spanId === "s1");
      const size = ofOdd(await measureMarkers(db, [traceId]));
      expect([size?.changes ?? 0, size?.items ?? 0]).toEqual([odd.length, itemsOf(odd)]);
      expect(ofOdd(await countChanges(db, traceId, "production"))?.rows ?? 0).toBe(odd.length);
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test("items that came one by one shrink when packed again, and measure as before", async () => {
    const traceId = `t${++traces}`;
    const text = "The parcel arrived with a cracked lid. ".repeat(20);
    for (let place = 0; place < 6; place++) {
      await insertSpans(db, "production", [spanOf(traceId, place, text)]);
      await insertChanges(db, [changeOf(traceId, place, text)], "production");
    }
    const bytes = async (table) =>
      (await db.query(`SELECT sum(pg_column_size(body)) FROM ${table} WHERE trace_id = $1`, [traceId]))[0].sum;
    const [{ spans, items, lastSpanAtMs }] = await measureTraces(db, [traceId]);
    const before = [await bytes("spans"), await bytes("changes")];

    await repackTraces(db, [traceId]);
    expect(await bytes("spans")).toBeLessThan(before[0] / 3);
    expect(await bytes("changes")).toBeLessThan(before[1] / 3);
    expect(await measureTraces(db, [traceId])).toMatchObject([{ spans, items, lastSpanAtMs }]);
  });
});
