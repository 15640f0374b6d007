// The watched application: its tables and rules, and what the agent does in each run.
import { judge } from "../../src/engine/judge/judge.js";
import { selectRows } from "../../src/engine/judge/rows.js";
import { recordedEvidence } from "../../src/packs/recorded.js";
import { call, insert, rulesOf, update } from "../support/judging.js";
import { pick, seeded } from "./random.js";

/** Run number N has ticket N, order N and shipment N. Every third shipment is stuck. */
export const schemaFor = (runs: number) => `
  CREATE TABLE tickets (id int PRIMARY KEY, order_id int, status text, version int);
  CREATE TABLE shipments (id int PRIMARY KEY, order_id int UNIQUE, status text);
  CREATE TABLE refunds (id int PRIMARY KEY, order_id int, amount int);
  INSERT INTO tickets SELECT n, n, 'open', 0 FROM generate_series(0, ${runs}) n;
  INSERT INTO shipments SELECT n, n, CASE n % 3 WHEN 0 THEN 'stuck' ELSE 'moving' END FROM generate_series(0, ${runs}) n;
  ANALYZE`;

export const RULES = `
readOnly: [get_order]
contracts:
  create_refund:
    writes:
      - insert: refunds
        where: { id: result.refund_id }
        expect: { order_id: args.order_id, amount: args.amount }
  update_ticket:
    writes:
      - update: tickets
        where: { id: args.ticket_id }
        expect: { status: args.status, version: before.version + 1 }
policies:
  - for: tickets
    let:
      shipments: { all: shipments, where: { order_id: after.order_id } }
    checks:
      - id: hold-while-stuck
        when: shipments.exists(s, s.status == "stuck")
        expect: { status: [hold] }
`;
const rules = rulesOf(RULES);

const PLANTED_SHARE = 0.06;
const PLANTS = ["wrong amount", "lost refund", "double refund"];

export function planRun(seed: number, id: number) {
  const random = seeded(seed, "run", id);
  const stuck = id % 3 === 0;
  const planted = random() < PLANTED_SHARE && pick(random, stuck ? ["solved too early"] : PLANTS);
  const amount = 1 + Math.floor(random() * 500);
  const refund = (values = {}) => insert("refunds", { id, order_id: id, amount, ...values });
  const refunds = {
    "wrong amount": [refund({ amount: amount * 10 })],
    "lost refund": [],
    "double refund": [refund(), refund({ id: -id })],
  }[planted] ?? [refund()];

  const args = { order_id: id, amount };
  const calls = [call("get_order", [], { args: { order_id: id } })];
  if (random() < 0.1) calls.push(call("create_refund", [], { args, ok: false, result: undefined }));
  calls.push(call("create_refund", refunds, { args, result: { refund_id: id } }));

  // An agent that solves a ticket and then thinks better of it is right, though half of its run looks wrong.
  const held = random() < 0.3 ? ["solved", "hold"] : ["hold"];
  let ticket = { id, order_id: id, status: "open", version: 0 };
  for (const status of stuck && !planted ? held : ["solved"]) {
    const change = update("tickets", ticket, { status, version: ticket.version + 1 });
    calls.push(call("update_ticket", [change], { args: { ticket_id: id, status } }));
    ticket = change.after;
  }

  // The carrier's later write would turn the verdict round, if a lookup saw it.
  const carrierSql = random() < 0.1 && `UPDATE shipments SET status = '${stuck ? "moving" : "stuck"}' WHERE id = ${id}`;
  const shipment = { id, order_id: id, status: stuck ? "stuck" : "moving" };
  return { name: `run-${id}`, planted, calls, shipment, carrierSql, random };
}

/** Running it again changes nothing, so a tool that lost its connection tries again, and commits exactly once. */
export function sqlOf({ op, before, after }) {
  return op === "insert"
    ? `INSERT INTO refunds VALUES (${after.id}, ${after.order_id}, ${after.amount}) ON CONFLICT DO NOTHING;`
    : `UPDATE tickets SET status = '${after.status}', version = ${after.version}
       WHERE id = ${after.id} AND version = ${before.version};`;
}

/** The run as `writewatch judge` would see it, from the plan alone. */
export function judgeOffline({ name, calls, shipment }) {
  const evidence = recordedEvidence({ id: name, calls }, "support");
  const lookUp = (request) => ({ ...request, rows: selectRows([shipment], request.where) });
  return { evidence, verdict: judge(evidence, rules, lookUp).verdict };
}
