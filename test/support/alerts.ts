import { onTestFinished } from "vitest";
import { recordVerdicts } from "../../src/alerts/record.js";
import { startReceiver } from "./receiver.js";
import { startNode } from "./service.js";

export function finding(overrides = {}) {
  return {
    kind: "wrong_value",
    rule: "refund-amount",
    severity: "error",
    message: "The refund is 120.00, and the order's total is 12.00.",
    call: "c1",
    tool: "create_refund",
    table: "refunds",
    key: { id: 7 },
    column: "amount",
    expected: "12.00",
    actual: "120.00",
    ...overrides,
  };
}

/** The first verdict of run `run-<runPk>`: a silent fail with these findings, or a pass with none. */
export function verdictOf(runPk: number, findings = [finding()], { verdict = {}, ...overrides } = {}) {
  const failed = findings.length > 0;
  return {
    runPk,
    runId: `run-${runPk}`,
    scope: "production",
    agent: "support",
    agentVersion: "1.4.2",
    traceIds: ["ab".repeat(16)],
    revision: 1,
    previous: "pending",
    rejudged: false,
    verdict: {
      verdict: failed ? "fail" : "pass",
      silent: failed,
      findings,
      reasons: [],
      notes: [],
      uncheckedCalls: [],
      brokenRules: [],
      rulesVersion: "r1",
      judgeVersion: "1",
      ...verdict,
    },
    ...overrides,
  };
}

export const REVISED = { revision: 2, previous: "fail" };

/** A receiver that stops with the test. */
export async function testReceiver(...options) {
  const receiver = await startReceiver(...options);
  onTestFinished(receiver.stop);
  return { ...receiver, types: () => receiver.accepted.map(({ type }) => type) };
}

/** A node that stops with the test, and takes verdicts as if it had judged them. */
export async function alertingNode(alerts = {}, settings = {}) {
  const node = await startNode({ alerts, ...settings });
  onTestFinished(node.stop);
  return {
    ...node,
    async record(...events) {
      await node.db.transaction((tx) => recordVerdicts(tx, node.alerts, events));
      node.metrics.countVerdicts(events);
    },
    /** Everything that was ever queued, as "receiver type". */
    async queued() {
      const rows = await node.db.query("SELECT receiver, type FROM deliveries ORDER BY id");
      return rows.map(({ receiver, type }) => `${receiver} ${type}`);
    },
    post: (path: string, body = {}) =>
      fetch(node.url + path, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(body),
      }),
  };
}

/** A node with one webhook, named "hook". */
export async function nodeWithHook({ hook: options = {}, answer = undefined, ...alerts } = {}, settings = {}) {
  const hook = await testReceiver(answer);
  const receivers = [{ name: "hook", type: "webhook", url: hook.url, ...options }];
  return { hook, node: await alertingNode({ receivers, ...alerts }, settings) };
}
