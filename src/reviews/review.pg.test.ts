import { describe, expect, test } from "vitest";
import { library } from "../../test/support/library.js";
import { needPostgres } from "../../test/support/postgres.js";
import { call } from "../../test/support/requests.js";
import { helpDesk } from "../../test/support/tickets.js";
import { takeSample } from "../learning/sql/sample.js";

describe.skipIf(!(await needPostgres("reviews")))("reviews", () => {
  test("of decisions that race one stands, and taking it back returns the run to all that it had left", async () => {
    const desk = await helpDesk({ redact: { key: "a-key-of-enough-length", hashArgs: { set_status: ["email"] } } });
    await desk.run("a", 1, "solved", { args: { email: "ada@example.com", order: 'Nº "7"', evidence: 1 } });
    await desk.run("b", 2, "solved", { args: { order: 'Nº "7"', name: "Grace" } });
    const post = async (path, body) => (await call(desk, `POST /api/v1/${path}`, body)).body;
    const ids = async (query) =>
      (await desk.get(`/api/v1/runs?${new URLSearchParams(query)}`)).items.map(({ id }) => id);
    const decide = (note) =>
      post("reviews", { decision: "false_alarm", note, runs: [{ id: "a", revision: 1, replaces: null }] });

    const replies = await Promise.all(["1", "2", "3", "4"].map(decide));
    const [won, ...others] = replies.toSorted((x, y) => y.reviewed.length - x.reviewed.length);
    const [reviewId] = won.reviewIds;
    expect(others).toMatchObject(Array(3).fill({ reviewed: [], skipped: [{ standing: { id: reviewId } }] }));
    expect(await decide(others[0].skipped[0].standing.note)).toEqual(won);
    // A body that does not say what was seen replaces the decision, as it always did.
    const replaced = await post("runs/a/reviews", { decision: "false_alarm" });
    expect(replaced.reviews).toHaveLength(2);
    expect((await post("reviews/withdrawals", { runs: [{ id: "a", reviewId }] })).withdrawn).toEqual([]);

    const state = async () => ({
      queue: await ids({ review: "open" }),
      open: (await desk.get("/api/v1/incidents?state=open")).items.map(({ openRunCount }) => openRunCount),
      falseAlarms: (await desk.get("/api/v1/rules")).items.find(({ id }) => id === "contract.set_status").falseAlarms,
    });
    expect(await state()).toEqual({ queue: ["b"], open: [1], falseAlarms: 1 });
    await post("reviews/withdrawals", { runs: [{ id: "a", reviewId: replaced.reviewId }], note: "Wrong key" });
    expect(await state()).toEqual({ queue: ["b", "a"], open: [2], falseAlarms: 0 });
    expect(await desk.get("/api/v1/runs/a")).toMatchObject({
      review: null,
      reviews: [{ withdrawn: null }, { withdrawn: { by: "local", note: "Wrong key" } }],
    });

    const { reviewIds } = await post("reviews", { decision: "fixed", runs: [{ id: "a" }, { id: "b" }] });
    expect((await state()).open).toEqual([]);
    await post("reviews/withdrawals", { runs: [{ id: "a", reviewId: reviewIds[0] }] });
    expect(await state()).toMatchObject({ queue: ["a"], open: [1] });

    const first = await desk.get(`/api/v1/runs?limit=1&value=${encodeURIComponent('nº "7"')}`);
    expect(first).toMatchObject({ items: [{ id: "b" }], searched: { runs: 1, backTo: first.items[0].startedAt } });
    expect(await ids({ value: 'nº "7"', cursor: first.next })).toEqual(["a"]);
    expect([await ids({ value: "ada@example.com" }), await ids({ value: "grace" })]).toEqual([[], ["b"]]);
    await post("audit/erase", { value: "Grace", reason: "She asked" });
    expect(await ids({ value: "grace" })).toEqual([]);
  });

  test("learning forgets a run that is called wrong, and has it again once that is taken back", async () => {
    const node = await library({ spotChecks: { share: 1 } });
    await node.lend(1);
    const learned = async () => (await node.db.query("SELECT FROM learning_runs")).length;
    const { reviewId } = (await call(node, "POST /api/v1/runs/loan-1/reviews", { decision: "confirmed" })).body;
    await takeSample(node.db, "librarian");
    expect(await learned()).toBe(0);
    await call(node, "POST /api/v1/reviews/withdrawals", { runs: [{ id: "loan-1", reviewId }] });
    expect(await takeSample(node.db, "librarian")).toHaveLength(1);
  });
});
