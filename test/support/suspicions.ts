// Short runs for tests of the stock checks and the learner, with rows as Postgres sends them.

import { LearnedSet } from "../../src/engine/learn/learned-set.js";
import { Learner } from "../../src/engine/learn/learner.js";
import { addSuspicions } from "../../src/engine/stock/suspicions.js";
import { call, insert, rulesOf, story, update, verdictOf } from "./judging.js";

/** A right call that inserts a payout and adds it to its account. `row` and `args` are laid over it. */
export function payout(n, { row = {}, args = {}, more = [], paidOut = undefined } = {}) {
  const amount = 10 + n + 0.5;
  const stamp = `2026-03-01 10:${String(n % 60).padStart(2, "0")}:00.123456+00`;
  const account = { id: 100 + n, owner_id: 7, paid_out: "5.00", status: "open", updated_at: "2026-01-01 00:00:00+00" };
  const made = {
    id: 9000 + n,
    account_id: account.id,
    amount: amount.toFixed(2),
    status: "pending",
    created_at: stamp,
  };
  return call(
    "createPayout",
    [
      insert("payouts", { ...made, ...row }),
      update("accounts", account, { paid_out: (paidOut ?? 5 + amount).toFixed(2), updated_at: stamp }),
      ...more,
    ],
    { args: { accountId: account.id, amount, ...args }, result: { status: "success", payoutId: made.id } },
  );
}

export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

let runs = 0;
export const runOf = (calls, run = {}) => story([calls].flat(), { run: { id: `run-${++runs}`, ...run } });

/** What is learned from some runs, as it reads after being stored. */
export function learnedFrom(evidence, learner = new Learner()) {
  for (const run of evidence) learner.add(run);
  return LearnedSet.parse(JSON.parse(JSON.stringify(learner.learned())));
}

export function suspicionsOf(evidence, { learned = undefined, rules = "", off = undefined } = {}) {
  const verdict = verdictOf(evidence, rules);
  return addSuspicions(evidence, verdict, { learned, off, rules: rulesOf(rules) }).findings.slice(
    verdict.findings.length,
  );
}

/** The rules that suspect a run, each once. */
export const suspectedBy = (evidence, options = {}) => [
  ...new Set(suspicionsOf(evidence, options).map(({ rule }) => rule)),
];
