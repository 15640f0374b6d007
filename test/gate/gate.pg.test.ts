import { randomBytes } from "node:crypto";
import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { GATE_SQL } from "../../src/model/gate.js";
import type { Writewatch } from "../../src/sdk/index.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";
import { type Bank, errorOf, startBank } from "./bank.js";

describe.skipIf(!(await needPostgres("the gate")))("the gate", () => {
  let bank: Bank;
  let watch: Writewatch;
  let pool: pg.Pool;
  let insert: ReturnType<Bank["agent"]>["insert"];
  beforeAll(async () => {
    bank = await startBank();
    ({ watch, pool, insert } = bank.agent({}, { max: 2 }));
  });
  afterAll(() => bank?.stop());
  beforeEach(() => bank.rows("DELETE FROM notes"));

  const gated = (body, options = {}, name = "work") => watch.tool(name, body, { gate: true, ...options });
  const note = (id, on = pool) => on.query("INSERT INTO notes VALUES ($1, $2)", [id, `note ${id}`]);
  const notes = async () => (await bank.rows("SELECT id FROM notes ORDER BY id")).map(({ id }) => id);
  /** What the gate saw of a call, which is then declined. */
  async function seen(body, wrapper = watch) {
    let changes = [];
    function approve(preview) {
      changes = preview.changes;
      return false;
    }
    expect((await errorOf(wrapper.tool("work", body, { approve })())).message).toContain("declined");
    return changes;
  }
  const idsSeen = async (body) => (await seen(body)).map(({ key }) => key.id);
  async function reasonOf(call) {
    const error = await errorOf(call);
    expect(error).toMatchObject({ name: "WriteBlocked", findings: [] });
    return error.reasons.join(" ");
  }

  describe("judging", () => {
    test("a wrong write is rolled back, the model is told why, and the run that puts it right passes", async () => {
      const sent = [];
      let inCents = true;
      const refund = gated(
        async ({ order_id, amount }) => {
          await watch.afterCommit(async () => sent.push(await bank.refundsOf(order_id)));
          return insert({ order_id, amount: inCents ? amount * 100 : amount });
        },
        {},
        "refund",
      );
      await watch.run({ id: "put-right" }, async () => {
        const error = await errorOf(refund({ order_id: 1, amount: 4 }));
        expect(error).toMatchObject({ name: "WriteBlocked", findings: [{ table: "refunds", column: "amount" }] });
        expect(error.message).toMatch(/nothing was changed.*amount/s);
        expect([await bank.refundsOf(1), sent]).toEqual([[], []]);
        inCents = false;
        expect(await refund({ order_id: 1, amount: 4 })).toBe("done");
      });
      expect(sent).toEqual([[4]]);
      const run = await bank.judged("put-right");
      expect(run).toMatchObject({ verdict: "pass", findings: [], changes: [{ call: run.calls[1].id }] });
      expect(run.calls.map(({ gate }) => gate.outcome)).toEqual(["blocked", "allowed"]);
    });

    test("a tool that says OK and sends nothing is blocked, which is no missing write", async () => {
      const refund = gated(async () => "done", {}, "refund");
      const error = await watch.run({ id: "idle" }, () => errorOf(refund({ order_id: 2, amount: 4 })));
      expect(error.findings).toMatchObject([{ kind: "missing_effect" }]);
      expect((await bank.judged("idle")).findings).toEqual([]);
    });

    test("a result that says that the call failed is given back, with its writes undone", async () => {
      const answer = { content: [{ type: "text", text: "No such order." }], isError: true };
      expect(await gated(() => note(1).then(() => answer), {}, "refund")({ order_id: 2, amount: 4 })).toBe(answer);
      expect(await notes()).toEqual([]);
    });

    test("a policy's lookups see the uncommitted rows, and the rows as the run found them", async () => {
      const refund = gated(insert, {}, "refund");
      await refund({ order_id: 3, amount: 500 });
      await refund({ order_id: 3, amount: 500 });
      expect((await errorOf(refund({ order_id: 3, amount: 1 }))).findings).toMatchObject([{ rule: "within-payment" }]);

      const set = gated((status) =>
        pool.query("UPDATE orders SET status = $1 WHERE id = 4", [status]).then(() => "ok"),
      );
      await watch.run({}, () =>
        set("closed")
          .then(() => set("held"))
          .then(() => set("closed")),
      );
      expect((await errorOf(set("paid"))).findings).toMatchObject([{ rule: "closed-stays-closed" }]);
    });

    test("a rule reads the run's earlier calls, and cannot where another process made them", async () => {
      const toolsOf = (agent) => ({
        check: agent.watch.tool("check", async () => "fine", { readOnly: true }),
        ship: agent.watch.tool("ship", (id) => note(id, agent.pool).then(() => "ok"), { gate: true }),
      });
      const { check, ship } = toolsOf({ watch, pool });
      expect((await watch.run({}, () => errorOf(ship(1)))).findings).toMatchObject([{ rule: "checked-first" }]);
      await watch.run({ conversation: "talk" }, check);
      await watch.run({ conversation: "talk" }, () => ship(2));
      await watch.flush();
      await expect
        .poll(async () => (await bank.node.get("/api/v1/gate/earlier?agent=support&run=talk")).calls)
        .toHaveLength(2);

      const other = bank.agent();
      const elsewhere = toolsOf(other);
      expect(await reasonOf(other.watch.run({ conversation: "talk" }, () => elsewhere.ship(3)))).toContain(
        "another process",
      );
      expect(await notes()).toEqual([2]);
    });

    test("in shadow mode the write commits, and its span has the findings", async () => {
      const refund = gated(({ order_id }) => insert({ order_id, amount: 900 }), { gate: "shadow" }, "refund");
      await watch.run({ id: "shadow" }, () => refund({ order_id: 5, amount: 9 }));
      expect(await bank.refundsOf(5)).toEqual([900]);
      const gate = { outcome: "allowed", shadow: true, findings: [{ column: "amount", shadow: true }] };
      expect(await bank.judged("shadow")).toMatchObject({ verdict: "fail", calls: [{ gate }] });
    });

    test("with the monitor down kept rules go on judging, and with none a call is refused unless it opts out", async () => {
      await bank.withMonitorDown(async () => {
        const refund = gated(({ order_id }) => insert({ order_id, amount: 5 }), { timeoutMs: 300 }, "refund");
        await refund({ order_id: 6, amount: 5 });
        expect((await errorOf(refund({ order_id: 6, amount: 6 }))).findings).toHaveLength(1);

        const large = gated(insert, { failOpen: true, timeoutMs: 300 }, "refund");
        expect(await reasonOf(large({ order_id: 6, amount: 600 }))).toContain("needs approval");

        const cold = bank.agent();
        const call = (options) => cold.watch.tool("refund", cold.insert, options)({ order_id: 6, amount: 7 });
        expect(await reasonOf(call({ gate: true }))).toContain("cannot be reached");
        expect(await reasonOf(call({ approve: true, failOpen: true }))).toContain("cannot be reached");
        await call({ gate: true, failOpen: true });
      });
      expect(await bank.refundsOf(6)).toEqual([5, 7]);
    });

    test("an error says whether it is final, and an ungated tool's only if asked", async () => {
      const fail = () => pool.query("SELECT 1 / 0");
      expect(await errorOf(gated(fail)())).toMatchObject({ code: "22012", recoverable: true });
      expect((await errorOf(watch.tool("work", fail)())).message).toBe("division by zero");
      const charge = watch.tool("charge", () => Promise.reject(new Error("The card was stolen.")), {
        explainErrors: true,
      });
      expect((await errorOf(charge())).message).toMatch(/^The card was stolen.\nThis error is final/);
    });
  });

  describe("what it sees", () => {
    test("cascades, a move between partitions, and a partition that is newer than set-up", async () => {
      await bank.rows("INSERT INTO refunds (order_id) VALUES (7); INSERT INTO parcels VALUES (1, 'eu')");
      await bank.rows("CREATE TABLE parcels_uk PARTITION OF parcels FOR VALUES IN ('uk')");
      const changes = await seen(() => pool.query("DELETE FROM orders WHERE id = 7; UPDATE parcels SET region = 'uk'"));
      expect(changes.map(({ op, table }) => `${op} ${table}`).sort()).toEqual([
        "delete orders",
        "delete refunds",
        "update parcels",
      ]);
      expect(changes.at(-1)).toMatchObject({ before: { region: "eu" }, after: { region: "uk" } });
      await bank.rows("DROP TABLE parcels_uk");
    });

    test("values as capture reads them, whatever the session's settings, and after a migration", async () => {
      const write = () =>
        pool.query(`SET LOCAL TimeZone = 'Asia/Tokyo'; INSERT INTO notes VALUES (1, E'a "b",\\n\\\\ é')`);
      await seen(write);
      await bank.rows("ALTER TABLE notes ADD at timestamptz DEFAULT '2020-01-01Z', ADD tags int[] DEFAULT '{1,2}'");
      onTestFinished(() => bank.rows("ALTER TABLE notes DROP at, DROP tags"));
      expect((await seen(write))[0].after).toEqual({
        id: 1,
        note: 'a "b",\n\\ é',
        at: "2020-01-01T00:00:00Z",
        tags: [1, 2],
      });
    });

    test("nothing that a savepoint or an exception block took back", async () => {
      const body = () =>
        pool.query(`BEGIN; INSERT INTO notes VALUES (1); SAVEPOINT a; INSERT INTO notes VALUES (2), (3); ROLLBACK TO a;
          DO $$ BEGIN INSERT INTO notes VALUES (4), (5), (6); RAISE 'no'; EXCEPTION WHEN OTHERS THEN NULL; END $$;
          INSERT INTO notes VALUES (7); COMMIT`);
      expect(await idsSeen(body)).toEqual([1, 7]);
    });

    test("writes in replica mode", async () => {
      expect(
        await idsSeen(() => pool.query("SET LOCAL session_replication_role = replica").then(() => note(1))),
      ).toEqual([1]);
    });

    test.each([
      ["TRUNCATE notes", "truncated"],
      ["RESET ALL; INSERT INTO notes VALUES (1)", "reset"],
      ["CLOSE ALL; INSERT INTO notes VALUES (1)", "cursor"],
      ["INSERT INTO late VALUES (1)", "late lacks the gate's trigger"],
      ["ALTER TABLE notes DISABLE TRIGGER USER; INSERT INTO notes VALUES (1)", "notes lacks the gate's trigger"],
      ["INSERT INTO notes VALUES (1, '\\'); ROLLBACK; INSERT INTO notes VALUES (2)", "backslash"],
    ])("%s is refused", async (text, reason) => {
      await bank.rows("CREATE TABLE late (id int); INSERT INTO notes VALUES (9)");
      onTestFinished(() => bank.rows("DROP TABLE late"));
      expect(await reasonOf(gated(() => pool.query(text).catch(() => "ok"))())).toContain(reason);
      expect([await notes(), await bank.rows("TABLE late")]).toEqual([[9], []]);
    });

    test("a table that the rules ignore needs no trigger", async () => {
      await bank.rows("CREATE TABLE scratch (id int)");
      await gated(() => pool.query("INSERT INTO scratch VALUES (1)"))();
      expect(await bank.rows("TABLE scratch")).toHaveLength(1);
    });

    test("a role is sent no row that it cannot read, unless it is granted the images", async () => {
      const role = `r${randomBytes(4).toString("hex")}`;
      await bank.rows(`CREATE ROLE ${role}; GRANT INSERT ON notes TO ${role}`);
      const agent = bank.agent({}, { options: `-c role=${role}` });
      const write = () => note(1, agent.pool);
      expect(await reasonOf(agent.watch.tool("work", write, { gate: true })())).toContain("may not read");
      await bank.rows(`GRANT SELECT ON writewatch__gate.images TO ${role}`);
      expect(await seen(write, agent.watch)).toMatchObject([{ after: { note: "note 1" } }]);
    });

    test("the database itself refuses a commit that was not judged in full", async () => {
      const write = `BEGIN; ${GATE_SQL.open}; INSERT INTO notes VALUES (1), (2)`;
      for (const ending of ["COMMIT", GATE_SQL.commit(1), `RESET ALL; ${GATE_SQL.commit(0)}`])
        await expect(bank.rows(`${write}; ${ending}`)).rejects.toThrow("has not judged");
      await bank.rows(`${write}; ${GATE_SQL.commit(2)}`);
      expect(await notes()).toEqual([1, 2]);
    });
  });

  describe("the tool's own queries", () => {
    test("Drizzle's transactions commit and roll back as they would, at their isolation level", async () => {
      const db = drizzle(pool);
      const add = (tx, id) => tx.execute(sql`INSERT INTO notes (id) VALUES (${id})`);
      const level = await gated(async () => {
        await db.transaction((tx) => add(tx, 1), { isolationLevel: "serializable" });
        await db.transaction((tx) => add(tx, 2).then(() => add(tx, 1))).catch(() => {});
        await db.transaction((tx) => add(tx, 3), { accessMode: "read only" }).catch(() => {});
        await db.transaction(async (tx) => {
          await add(tx, 4);
          await tx.transaction((inner) => add(inner, 5).then(() => inner.rollback())).catch(() => {});
        });
        expect(await notes()).toEqual([]);
        return (await pool.query("SHOW transaction_isolation")).rows[0].transaction_isolation;
      })();
      expect([level, await notes()]).toEqual(["serializable", [1, 4]]);
    });

    test("a stricter isolation level than the call began with is refused, unless the tool states it", async () => {
      const body = () => note(1).then(() => pool.query("BEGIN ISOLATION LEVEL SERIALIZABLE; COMMIT"));
      expect(await reasonOf(gated(body)())).toContain("`isolation`");
      await gated(body, { isolation: "serializable" })();
      await gated(() =>
        pool.query("BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; INSERT INTO notes VALUES (2); END"),
      )();
      expect(await notes()).toEqual([1, 2]);
    });

    test("a transaction that has begun stays one when another asks for a stricter level", async () => {
      await gated(async () => {
        const [first, second] = [await pool.connect(), await pool.connect()];
        await first.query("BEGIN");
        await second.query("BEGIN ISOLATION LEVEL SERIALIZABLE; COMMIT");
        await note(1, first).then(() => first.query("ROLLBACK"));
        await note(2, second);
      })();
      expect(await notes()).toEqual([2]);
    });

    test("an error that the tool catches spoils only its statement, among any number at once", async () => {
      await gated(() => Promise.allSettled([1, 2, 2, 3, 1, 4].map((id) => note(id))))();
      expect(await notes()).toEqual([1, 2, 3, 4]);
    });

    test("a second connection sees the first one's rows, and one that is released in a transaction loses them", async () => {
      await gated(async () => {
        await note(1);
        const clients = await Promise.all([pool.connect(), pool.connect(), pool.connect()]);
        await clients[0].query("BEGIN");
        await note(2, clients[0]);
        const { rows } = await new Promise((resolve) =>
          clients[1].query("TABLE notes", (_error, result) => resolve(result)),
        );
        expect(rows).toHaveLength(2);
        for (const client of clients) client.release();
      })();
      expect([await notes(), pool.totalCount - pool.idleCount]).toEqual([[1], 0]);
    });

    test("a rollback that would take another connection's write with it is refused", async () => {
      const body = async () => {
        const client = await pool.connect();
        await client.query("BEGIN");
        await note(1);
        await client.query("ROLLBACK");
      };
      expect(await reasonOf(gated(body)())).toContain("while another was writing");
    });

    test("a tool that throws, or breaks a deferred constraint, leaves nothing", async () => {
      await expect(gated(() => note(1).then(() => Promise.reject(new Error("late"))))()).rejects.toThrow("late");
      expect((await errorOf(gated(() => pool.query("INSERT INTO notes VALUES (1, 'a'), (2, 'a')"))())).code).toBe(
        "23505",
      );
      expect(await notes()).toEqual([]);
    });

    test("a write that comes after the call's end is refused", async () => {
      let late: Promise<Error>;
      await gated(() => {
        late = new Promise((resolve) => setTimeout(resolve, 100)).then(() => errorOf(note(1)));
      })();
      expect([(await late).message, await notes()]).toEqual([expect.stringContaining("had ended"), []]);
    });

    test("callers that share one client take turns, and its listeners hear no image", async () => {
      const client = watch.pg(new pg.Client(bank.url));
      await client.connect();
      onTestFinished(() => client.end());
      const notices = [];
      client.on("notice", (notice) => notices.push(notice));
      let outside = () => {};
      const begun = new Promise((resolve) => {
        outside = resolve;
      }).then(() => note(2, client));
      const failing = gated(async () => {
        await note(1, client).then(outside);
        await client.query("SELECT pg_sleep(0.05)");
        throw new Error("no");
      });
      await Promise.allSettled([failing(), gated(() => note(3, client))(), begun]);
      expect([await notes(), notices]).toEqual([[2, 3], []]);

      await client.query("BEGIN");
      expect(await reasonOf(gated(() => note(4, client))())).toContain("inside a transaction");
      await client.query("ROLLBACK");
    });

    test("a database with no gate is refused, by itself or as the call's second", async () => {
      const url = await freshDatabase();
      await sqlOnce(url, "CREATE TABLE notes (id int, note text)");
      const other = watch.pg(new pg.Pool({ connectionString: url }));
      onTestFinished(() => other.end());
      expect(await reasonOf(gated(() => note(1, other))())).toContain("setup --apply");
      expect(await reasonOf(gated(() => note(1).then(() => note(2, other)))())).toContain("second database");
      await gated(() => note(3).then(() => other.query("TABLE notes")))();
      await gated(() => note(4, other), { gate: "shadow" })();
      await gated(() => note(5, other), { failOpen: true }, "open_note")();
      expect([await notes(), await sqlOnce(url, "SELECT id FROM notes")]).toEqual([[3], [{ id: 4 }, { id: 5 }]]);
    });

    test("a slip in the options throws at once", () => {
      for (const options of [{ gate: "on" }, { gate: false, approve: true }, { isolation: "strict" }, { timeoutMs: 0 }])
        expect(() => gated(note, options)).toThrow(TypeError);
      expect(() => gated(async function* () {})).toThrow("generator");
    });
  });
});
