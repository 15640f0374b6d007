import { describe, expect, test } from "vitest";
import { folderWith } from "../../test/support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { freePort } from "../../test/support/tools.js";
import { diagnose } from "./doctor.js";

const TABLES = `
  CREATE TABLE parcels (id int PRIMARY KEY, "Order" int, code text, carrier text, depot text, seal text, lane text, van int);
  CREATE INDEX ON parcels (code, carrier);
  CREATE INDEX ON parcels (depot) WHERE carrier = 'post';
  CREATE INDEX ON parcels (lower(seal));
  CREATE INDEX ON parcels (lane COLLATE "POSIX");
  CREATE INDEX ON parcels USING hash (van) WHERE van IS NOT NULL;
  CREATE TABLE scans (code text, day date) PARTITION BY RANGE (day);
  CREATE TABLE scans_old PARTITION OF scans FOR VALUES FROM (MINVALUE) TO ('2025-01-01');
  CREATE TABLE scans_new PARTITION OF scans DEFAULT;
  CREATE INDEX ON scans_old (code);
  CREATE SCHEMA tenant;
  CREATE TABLE tenant.holds (id int PRIMARY KEY, parcel int, reason text);
  CREATE SCHEMA unwatched;
  CREATE TABLE unwatched.holds (parcel int)`;

const RULES = `tables: { boxes: parcels }
let:
  byKey: { one: parcels, where: { id: 1 } }
  byOrder: { all: boxes, where: { Order: 1 } }
  byOrderAgain: { all: parcels, where: { Order: 2 } }
  byFirstColumn: { all: parcels, where: { seal: '"a"', code: '"a"' } }
  bySecondColumn: { all: parcels, where: { carrier: '"a"' } }
  byPartialIndex: { all: parcels, where: { depot: '"a"' } }
  byExpression: { all: parcels, where: { seal: '"a"' } }
  byOtherCollation: { all: parcels, where: { lane: '"a"' } }
  byIndexOfValues: { all: parcels, where: { van: 1 } }
  inPartitions: { all: scans, where: { code: '"a"' } }
  whole: { all: scans, where: {} }
  lost: { all: parcels, where: { gone: 1 } }
contracts:
  hold:
    writes:
      - { update: holds, where: { parcel: args.parcel }, expect: { reason: args.reason }, allowNoop: true }
`;

describe.skipIf(!(await needPostgres("doctor's check of lookups")))("doctor", () => {
  test("names each lookup that no index serves, and is content once its advice is followed", async () => {
    const url = await freshDatabase();
    await sqlOnce(url, TABLES);
    const sources = [{ name: "main", url, schemas: ["public", "tenant"] }];
    const settings = { port: await freePort(), dataDir: folderWith(), rules: folderWith({ "a.yaml": RULES }), sources };
    const config = `${folderWith({ "writewatch.yaml": JSON.stringify(settings) })}/writewatch.yaml`;
    async function lookupChecks() {
      const checks = [];
      for await (const check of diagnose({ config })) if (check.hop === "source main: lookups") checks.push(check);
      return checks;
    }

    const warnings = await lookupChecks();
    expect(warnings.map(({ status, message }) => `${status} ${message.split(",")[0]}`)).toEqual([
      "warn a.yaml:4 looks up parcels by Order",
      "warn a.yaml:7 looks up parcels by carrier",
      "warn a.yaml:8 looks up parcels by depot",
      "warn a.yaml:9 looks up parcels by seal",
      "warn a.yaml:10 looks up parcels by lane",
      "warn a.yaml:12 looks up scans by code",
      "warn a.yaml:18 looks up tenant.holds by parcel",
    ]);
    for (const { message } of warnings) await sqlOnce(url, message.split("`")[1]);
    expect(await lookupChecks()).toMatchObject([{ status: "ok", message: "each has an index" }]);
  });
});
