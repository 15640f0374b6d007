import { describe, expect, test } from "vitest";
import { checkSource } from "../../src/capture/check-source.js";
import { SourceSettings } from "../../src/capture/settings.js";
import { applySteps, plan, setUpSource } from "../../src/capture/setup.js";
import { connectPostgres } from "../../src/store/db.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";

describe.skipIf(!(await needPostgres("the gate's set-up")))("the gate's set-up", () => {
  const GATED = `SELECT tgrelid::regclass::text AS name FROM pg_trigger
    WHERE starts_with(tgname, '_writewatch__gate') AND tgenabled = 'A' ORDER BY 1`;

  async function database(sql: string) {
    const url = await freshDatabase();
    await sqlOnce(url, sql);
    const source = (more) => SourceSettings.parse({ name: "a", url, mode: "triggers", gate: true, ...more });
    async function withPlan(more, remove, use) {
      const db = connectPostgres(url, 1);
      const roles = { monitor: db, owner: db };
      return plan(source(more), roles, remove)
        .then(({ steps }) => use(steps, roles))
        .finally(() => db.close());
    }
    return {
      url,
      source,
      gated: async () => (await sqlOnce(url, GATED)).map(({ name }) => name),
      due: (more = {}) => withPlan(more, false, (steps) => steps.map(({ title }) => title)),
      remove: (more = {}) => withPlan(more, true, applySteps),
    };
  }

  test("follows migrations, which it never fails, and doctor says when it is due", async () => {
    const { url, source, gated, due } = await database(`CREATE TABLE "odd ' name" (id int); CREATE TABLE one (id int);
      CREATE TABLE whole (id int) PARTITION BY LIST (id); CREATE TABLE two PARTITION OF whole FOR VALUES IN (2)`);
    await setUpSource(source({}));
    expect([await gated(), await due()]).toEqual([[`"odd ' name"`, "one", "two", "whole"], []]);

    await sqlOnce(
      url,
      `ALTER TABLE whole ATTACH PARTITION one FOR VALUES IN (1); ALTER TABLE whole DETACH PARTITION two;
      ALTER TABLE "odd ' name" DISABLE TRIGGER USER`,
    );
    const checks = [];
    for await (const check of checkSource(source({}), false)) checks.push(check);
    expect(JSON.stringify(checks)).toContain("gated calls may be refused");
    await setUpSource(source({}));
    expect([await gated(), await due()]).toEqual([[`"odd ' name"`, "one", "two", "whole"], []]);
  });

  test("is shared by the sources of a database, and goes with the last of them", async () => {
    const { url, source, gated, due, remove } = await database(
      "CREATE TABLE x (id int); CREATE TABLE y (id int); CREATE TABLE z (id int)",
    );
    const [a, b] = [{ tables: ["x", "y"] }, { name: "b", tables: ["y", "z"] }];
    for (const more of [a, b, { name: "c", gate: false }]) await setUpSource(source(more));
    expect([await gated(), await due(a)]).toEqual([["x", "y", "z"], []]);
    await remove(a);
    expect(await gated()).toEqual(["y", "z"]);
    await setUpSource(source({ ...b, gate: false }));
    expect([await gated(), await sqlOnce(url, "SELECT FROM pg_namespace WHERE nspname ~ 'gate'")]).toEqual([[], []]);
  });
});
