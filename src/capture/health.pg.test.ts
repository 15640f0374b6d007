import { describe, expect, test } from "vitest";
import { watchedDatabase } from "../../test/support/capture.js";
import { needPostgres } from "../../test/support/postgres.js";

describe.skipIf(!(await needPostgres("capture's health")))("capture's health", () => {
  test("every node tells the same, whichever of them reads the source", async () => {
    const source = await watchedDatabase("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)");
    const { store, database } = source;
    await source.changes();
    const nodes = [source.sources, await source.start()];
    const told = (health) =>
      expect.poll(() => Promise.all(nodes.map((node) => node.health()))).toMatchObject(nodes.map(() => [health]));
    await told({ state: "capturing", problem: undefined, watchedTables: 2, unwatched: [], lastGap: undefined });

    await database.script("CREATE TABLE fresh (id int PRIMARY KEY); ALTER PUBLICATION writewatch_main DROP TABLE u");
    const fix = expect.stringContaining("setup --apply");
    await told({
      watchedTables: 1,
      unwatchedTables: [
        { table: "fresh", problem: fix },
        { table: "u", problem: fix },
      ],
    });

    // The reader goes on, three minutes behind the source.
    await store.script(`
      CREATE FUNCTION lag() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.at_ms := NEW.at_ms - 180000; RETURN NEW; END';
      CREATE TRIGGER lag BEFORE UPDATE OF at_ms ON sources FOR EACH ROW EXECUTE FUNCTION lag()`);
    await source.changes();
    await told({ state: "behind", lagMs: expect.toSatisfy((ms) => ms >= 180_000) });
    await store.script("DROP TRIGGER lag ON sources");
    await source.changes();
    await told({ state: "capturing" });

    // The reader leaves, and the other node cannot take over yet.
    await store.script("ALTER TABLE sources ADD CONSTRAINT nobody CHECK (holder IS NULL) NOT VALID");
    await nodes.shift().stop();
    await told({ state: "stopped" });
    await store.script("ALTER TABLE sources DROP CONSTRAINT nobody");
    await told({ state: "capturing", problem: undefined });
  });
});
