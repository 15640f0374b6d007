// Asks Postgres and the judge the same questions about random pairs of values.
import pg from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readColumnTypes } from "../src/capture/column-types.js";
import { judge } from "../src/engine/judge/judge.js";
import { decoderOf, TEXT_SETTINGS } from "../src/engine/postgres/values.js";
import { connectPostgres, type Db } from "../src/store/db.js";
import { call, rulesOf, story, update } from "./support/judging.js";
import { freshDatabase, needPostgres } from "./support/postgres.js";
import { DEFINITIONS, spellings } from "./support/spellings.js";

const SEED = Number(process.env.VALUES_SEED ?? 1);
const VALUES = 24;
const PAIRS = Number(process.env.VALUES_PAIRS ?? 60);

/** A row's `v` has the column's type. `given` is the same spelling as a parameter, with no length or scale. */
const QUESTIONS = {
  equal: ["after.v == before.v", "b.v = a.v"],
  "equal-to-argument": ["after.v in [args.v]", "b.v = a.given"],
  distinct: ["allDistinct([before.v, after.v])", "b.v <> a.v"],
  "rank-below": ["after.v < before.v", "b.v < a.v"],
  "rank-against-argument": ["args.v <= after.v", "a.given <= b.v"],
  "rank-in-sort": ["sort([[after.v], [before.v]].map(one, one[0]))[0] == after.v", "b.v <= a.v"],
  expect: [undefined, "b.v = a.v OR b.v = a.given"],
  where: [undefined, "b.v = a.v OR b.v = a.given"],
};

const rules = rulesOf(
  JSON.stringify({
    contracts: {
      set: {
        id: "where",
        writes: [
          { insert: "copies", where: { v: "[args.v]" } },
          { update: "t", mayChange: "any" },
        ],
      },
    },
    policies: [
      {
        for: "t",
        let: { args: "call.args" },
        checks: Object.entries(QUESTIONS)
          .filter(([id]) => id !== "where")
          .map(([id, [require]]) => (require ? { id, require } : { id, expect: { v: "args.v" } })),
      },
    ],
  }),
);

const BASES = {
  price: "numeric",
  codes: "bpchar[]",
  "char(8)": "bpchar",
  "bit(3)": "varbit",
  "interval day": "interval",
};
/** These have no operators of their own. */
const COMPARED_AS = { json: "jsonb", rank: "level" };
const NO_SUCH_OPERATOR = "42883";
const BAD_VALUE = /^22/;

const { common, unranked, rare, below } = spellings(SEED);
const counts = {};

describe.skipIf(!(await needPostgres("values")))(`the judge and Postgres, with the seed ${SEED}`, () => {
  let db: Db;
  beforeAll(async () => {
    db = connectPostgres(await freshDatabase(), 1, TEXT_SETTINGS.map((setting) => `SET ${setting}`).join(";"));
    await db.script(DEFINITIONS);
  });
  afterAll(async () => {
    await db.close();
    console.table(counts);
  });

  /** Stores some spellings, and reads each back as capture would. */
  async function store(type: string, draw) {
    await db.script(
      `DROP TABLE IF EXISTS t; CREATE TABLE t (id int, v ${type}, given ${BASES[type] ?? type.replace(/\(.*\)/, "")})`,
    );
    const args = [];
    for (let tries = 0; args.length < VALUES && tries < 2 * VALUES; tries++) {
      const value = draw();
      const arg = value?.sent ? value.arg : value;
      const sent =
        value?.sent ?? (type.startsWith("json") && typeof value !== "string" ? JSON.stringify(value) : value);
      await db.query("INSERT INTO t VALUES ($1, $2, $3)", [args.length, sent, sent]).then(
        () => args.push(arg),
        (error) => expect(error.code, error.message).toMatch(BAD_VALUE),
      );
    }
    expect(args).toHaveLength(VALUES);
    const [{ oid }] = await db.query<{ oid: number }>("SELECT 't'::regclass::int8 AS oid");
    const columns = (await readColumnTypes(db, [oid])).get(oid);
    const { name, array = false } = columns.v;
    const decode = decoderOf({ oid: pg.types.builtins[name.toUpperCase()], array: array && name !== "box", sql: name });
    const rows = await db.query<{ text: string }>("SELECT format('%s', v) AS text FROM t ORDER BY id");
    const cells = rows.map(({ text }) => decode(text));
    return { args, columns, cells: JSON.parse(JSON.stringify(cells)) };
  }

  /** By "a b". A type with no equality is compared by its text, and one with no order gives undefined. */
  async function askPostgres(type: string, question: string) {
    const sql = type in COMPARED_AS ? question.replace(/\.(v|given)/g, `$&::${COMPARED_AS[type]}`) : question;
    try {
      const rows = await db.query(`SELECT a.id || ' ' || b.id AS pair, ${sql} AS answer FROM t a, t b`);
      return new Map(rows.map(({ pair, answer }) => [pair, answer]));
    } catch (error) {
      if (error.code !== NO_SUCH_OPERATOR) throw error;
      if (!/< |<=/.test(question)) return askPostgres(type, question.replace(/\.(v|given)/g, "$&::text"));
    }
  }

  test.each(Object.entries({ ...common, ...unranked, ...rare }))("%s", async (type, draw) => {
    const { args, columns, cells } = await store(type, draw);
    const answers = {};
    for (const [id, [, sql]] of Object.entries(QUESTIONS)) answers[id] = await askPostgres(type, sql);
    const count = { agree: 0, inconclusive: 0, disagree: 0 };
    const faults = [];
    for (let pair = 0; pair < PAIRS; pair++) {
      const [a, b] = [below(VALUES), below(VALUES)];
      const copy = { table: "copies", op: "insert", key: { v: cells[b] }, before: null, after: { v: cells[b] } };
      const changes = [update("t", { id: 0, v: cells[a], given: 0 }, { v: cells[b], given: 1 }), copy];
      const evidence = story([call("set", changes, { args: { v: args[a] } })]);
      const { verdict } = judge({ ...evidence, columns: { t: columns, copies: columns } }, rules);
      expect(JSON.parse(JSON.stringify(verdict.findings))).toEqual(verdict.findings);
      for (const id of Object.keys(QUESTIONS)) {
        const wanted = answers[id]?.get(`${a} ${b}`);
        if (wanted === undefined) continue;
        const doubt = verdict.reasons.find((reason) => reason.startsWith(`${id} cannot`));
        const held = !verdict.findings.some(({ rule }) => rule === id);
        const outcome = doubt ? "inconclusive" : held === wanted ? "agree" : "disagree";
        count[outcome]++;
        const mayDecline = type in rare || (type in unranked && id.startsWith("rank"));
        if (outcome === "disagree" || (doubt && !mayDecline))
          faults.push(JSON.stringify({ id, wanted, arg: args[a], before: cells[a], after: cells[b], doubt }));
      }
    }
    counts[type] = count;
    expect(count.agree).toBeGreaterThan(0);
    expect([...new Set(faults)].slice(0, 5)).toEqual([]);
  });

  test("every built-in type that a table would hold is among them", async () => {
    const tried = Object.keys({ ...common, ...unranked, ...rare }).map((type) => type.replace(/\(.*| COLLATE.*/, ""));
    const missed = await db.query(
      `SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
       AND typarray <> 0 AND oid <> ALL ($1::regtype[]) AND typname !~ '^(reg|aclitem|gtsvector)'`,
      [tried],
    );
    expect(missed).toEqual([]);
  });
});
