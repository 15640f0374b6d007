import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { freshStore, needPostgres } from "../../test/support/postgres.js";
import { ColumnType } from "../model/column-type.js";
import type { Db } from "../store/db.js";
import { readColumnTypes } from "./column-types.js";

const DEFINITIONS = `
  CREATE EXTENSION citext;
  CREATE TYPE level AS ENUM ('low', 'high');
  ALTER TYPE level ADD VALUE 'medium' BEFORE 'high';
  CREATE DOMAIN price AS numeric(10, 2);
  CREATE DOMAIN cost AS price;
  CREATE DOMAIN codes AS char(3)[];
  CREATE TYPE public.uuid AS (a int);
  CREATE TYPE levels AS RANGE (subtype = level)`;
const CASELESS = "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)";

const level = { name: "public.level", labels: ["low", "medium", "high"] };
const EXPECTED = {
  int: { name: "int4" },
  text: { name: "text" },
  "char(8)": { name: "bpchar", length: 8 },
  "varchar(5)[]": { name: "varchar", length: 5, array: true },
  "bit(3)": { name: "bit", length: 3 },
  "numeric(10, 2)": { name: "numeric", scale: 2 },
  money: { name: "money", scale: 2 },
  "timestamp(0)": { name: "timestamp", scale: 0 },
  "interval(3)": { name: "interval", scale: 3 },
  "interval year to month": { name: "interval", unit: "month" },
  citext: { name: "citext" },
  level,
  "level[]": { ...level, array: true },
  "cost[]": { name: "numeric", scale: 2, array: true },
  codes: { name: "bpchar", length: 3, array: true },
  "codes[]": { name: "public._codes", array: true },
  "public.uuid": { name: "public.uuid" },
  int2vector: { name: "int2vector" },
  daterange: { name: "daterange", bounds: { name: "date" } },
  int4multirange: { name: "int4multirange", bounds: { name: "int4" }, multirange: true },
  levels: { name: "public.levels", bounds: level },
};
/** Some builds have no ICU, such as conda-forge's of Postgres 14. */
const WITH_ICU = {
  'text COLLATE "en-x-icu"': { name: "text", collation: "en-x-icu" },
  "text COLLATE caseless": { name: "text", collation: "caseless", nondeterministic: true },
};

describe.skipIf(!(await needPostgres("column types")))("column types", () => {
  let store: Db;
  beforeAll(async () => {
    store = await freshStore();
  });
  afterAll(() => store.close());

  test("each column's type is described with its domains taken off", async () => {
    const hasIcu = (await store.query("SELECT FROM pg_collation WHERE collname = 'en-x-icu'")).length > 0;
    if (hasIcu) await store.query(CASELESS);
    const expected = { ...EXPECTED, ...(hasIcu && WITH_ICU) };
    const columns = Object.keys(expected).map((type) => `"${type.replaceAll('"', '""')}" ${type}`);
    for (const statement of DEFINITIONS.split(";")) await store.query(statement);
    await store.query(`CREATE TABLE things (${columns})`);
    const [{ oid }] = await store.query("SELECT 'things'::regclass::int8 AS oid");
    const types = await readColumnTypes(store, [oid, 1]);
    expect(types).toEqual(new Map([[oid, expected]]));
    for (const type of Object.values(expected)) expect(ColumnType.parse(type)).toEqual(type);
    expect(await readColumnTypes(store, [])).toEqual(new Map());
  });
});
