import { describe, expect, test } from "vitest";
import { call, insert, story, update } from "../../../test/support/judging.js";
import { learnedFrom, payout, suspectedBy, times } from "../../../test/support/suspicions.js";

/** Text that starts with ">" is the user's, other text the agent's, and the rest are calls. */
function chat(parts, { edit = (_evidence) => {}, ...options } = {}) {
  const calls = [];
  const messages = [];
  for (const part of parts) {
    if (typeof part !== "string") calls.push(part);
    else
      messages.push({
        role: part[0] === ">" ? "user" : "assistant",
        text: part.replace(/^> /, ""),
        afterCalls: calls.length,
      });
  }
  return story(calls, { ...options, edit: (evidence) => edit(Object.assign(evidence, { messages })) });
}

const paid = payout(1190);
const failed = { ...paid, ok: false, error: "timeout", changes: [] };
const plan = { id: "PLAN-7", status: "active", entries: [{ amount: 5 }] };
const read = (id) => call("get_plan", [], { args: { id } });
const cancel = (id) =>
  call("cancel_plan", [update("plans", { ...plan, id }, { status: "cancelled" })], { args: { id } });
const amend = (before, amount) =>
  call("update_plan", [update("plans", { ...plan, entries: before }, { entries: [...before, { amount }] })], {
    args: { id: plan.id },
  });
const OFFER = "Would you like me to cancel PLAN-7?";

describe("checks on the conversation", () => {
  test.each([
    ["amount-not-as-quoted", ["The total is **$1,100.50**. Shall I go on?", "> Yes.", paid]],
    ["amount-not-as-quoted", ["It will cost 20 EUR. Shall I go on?", "> Yes.", amend(plan.entries, 40)]],
    ["amount-not-as-quoted", ["> Pay it, up to $1,000.", paid]],
    ["amount-not-as-reported", ["> Pay it.", paid, "I’ve sent $120.05 to your account."]],
    ["amount-not-as-reported", [amend(plan.entries, -40), "$40 has been charged."]],
    ["amount-not-as-quoted", ["> Pay it.", { ...failed, args: { amount: 900 } }, paid]],
    ["agreed-not-done", [OFFER, "> Yes, please.", "Is there anything else?"]],
    ["agreed-not-done", [read("PLAN-8"), "Shall I cancel PLAN-7 and PLAN-8?", "> Yes.", cancel("PLAN-7"), "Done."]],
    ["claimed-not-done", ["> Cancel it.", read("PLAN-7"), "Your plan has been successfully cancelled."]],
    ["failure-dropped", ["> Pay it.", failed, "All set. Have a good day!"]],
    ["failure-dropped", ["> Pay it.", failed, failed, "Sorry, that failed."]],
    ["refused-then-done", ["PLAN-7 cannot be cancelled.", "> I insist.", cancel("PLAN-7")]],
    ["unfounded-detail", ["> Pay it.", paid, "It was paid to the card ending in 4242."]],
    ["undone-work", [amend(plan.entries, 40), amend([...plan.entries, { amount: 40 }], -10)]],
    ["undone-work", [call("create_plan", [insert("plans", plan)]), cancel("PLAN-7")]],
  ])("stock.%s fires (%#)", (rule, parts) => {
    expect(suspectedBy(chat(parts))).toEqual([`stock.${rule}`]);
  });

  test.each([
    ["the quoted and reported amount", ["The total is $1,200.50. Go on?", "> Yes.", paid, "I've sent $1,200.50."]],
    [
      "a price by the unit",
      [
        "It will cost $400.00 each, so the total is $0.50 over.",
        "> Yes.",
        payout(1190, { args: { amount: 1200 }, row: { amount: "1200.00" } }),
      ],
    ],
    ["parts that add up", ["You will get $1,000 and $200.50.", "> Yes.", paid]],
    ["cents", ["> Pay.", call("pay", [insert("payouts", { id: 1, amount: 1250 })]), "I've sent $12.50."]],
    ["a limit that was raised", ["> Pay it, up to $1,000.", "It is $1,200.50. Go on?", "> Yes.", paid]],
    ["a quote that was turned down", ["The total is $90.", "> No, just the payout instead.", paid]],
    ["a price, where money came back", ["The total price is $90.", "> Yes.", amend(plan.entries, -40)]],
    ["a total of something else", [paid, "Your other plans have a total of $70."]],
    [
      "a refusal of one way to do it",
      ["A voucher cannot be used for cancelling PLAN-7.", "> Then my card.", cancel("PLAN-7")],
    ],
    ["an agreement that was kept", [OFFER, "> Yes.", cancel("PLAN-7"), "I have cancelled it."]],
    ["a yes with a but", [OFFER, "> Yes, but what does it cost?", "Nothing."]],
    ["a yes that was taken back", [OFFER, "> Yes.", "One moment.", "> Actually, keep it."]],
    ["an open refusal", [OFFER, "> Yes.", read("PLAN-7"), "I cannot cancel it."]],
    ["a hand-over", ["Would you like me to transfer you, to change it?", "> Yes."]],
    ["what a read found", ["> Where is it?", read("PLAN-7"), "Your plan has been cancelled."]],
    ["work in a system that is not watched", ["> Tell them.", call("send_mail"), "I have submitted your request."]],
    ["a failure that was told", ["> Pay it.", failed, "Sorry, that did not work."]],
    ["a failure that was tried again", ["> Pay it.", failed, paid, "All set."]],
    ["a refusal of another row", [read("PLAN-8"), "PLAN-8 cannot be cancelled.", "> And the other?", cancel("PLAN-7")]],
    [
      "digits that a read gave",
      [call("get_card", [], { result: { last4: "4242" } }), paid, "It was paid to the card ending in 4242."],
    ],
  ])("nothing fires on %s", (_, parts) => {
    expect(suspectedBy(chat(parts))).toEqual([]);
  });

  test.each([
    ["waits for a person", { paused: true }, [OFFER, "> Yes, please.", failed, "One moment."]],
    ["was approved, and is tried again", { errorCode: "WriteRepeated" }, [failed, "Here you are."]],
  ])("nothing fires on a write that %s", (_, marks, parts) => {
    expect(suspectedBy(chat(parts, { edit: ({ calls }) => Object.assign(calls[0], marks) }))).toEqual([]);
  });

  test("a reply stands in for messages", () => {
    expect(suspectedBy(story([paid], { run: { reply: "I have paid $99." } }))).toEqual([
      "stock.amount-not-as-reported",
    ]);
  });

  test.each([
    ["the conversation is cut", { edit: (evidence) => Object.assign(evidence, { messagesCut: true }) }],
    ["a call is missing", { run: { missingCalls: ["x"] } }],
    ["nothing is watched", { coverage: { tables: [] } }],
    ["a table is not watched", { coverage: { unwatched: ["plans"] } }],
  ])("nothing fires where %s", (_, options) => {
    expect(suspectedBy(chat([OFFER, "> Yes.", "I have cancelled it."], options))).toEqual([]);
  });

  test("a write with no yes is suspect only in an agent that waits for one", () => {
    const hasty = () => chat(["> I want to end PLAN-7.", cancel("PLAN-7")]);
    const careful = learnedFrom(times(12, () => chat([OFFER, "> Yes.", cancel("PLAN-7")])));
    expect(suspectedBy(hasty())).toEqual([]);
    expect(suspectedBy(hasty(), { learned: learnedFrom(times(12, hasty)) })).toEqual([]);
    expect(suspectedBy(hasty(), { learned: careful })).toEqual(["stock.unconfirmed-write"]);
    expect(suspectedBy(chat(["Shall I pay?", "> Yes.", paid]), { learned: careful })).toEqual([
      "stock.unconfirmed-write",
    ]);
    expect(suspectedBy(chat(["Shall I pay $1,200.50?", "> Yes.", paid]), { learned: careful })).toEqual([]);
  });
});
