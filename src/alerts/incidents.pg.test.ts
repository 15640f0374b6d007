import { describe, expect, test } from "vitest";
import { finding, nodeWithHook, REVISED, verdictOf } from "../../test/support/alerts.js";
import { needPostgres } from "../../test/support/postgres.js";

describe.skipIf(!(await needPostgres("incidents")))("incidents", () => {
  test("a fail pages with the wrong row and its links, and a revised verdict resolves it", async () => {
    const { node, hook } = await nodeWithHook(
      { traceUrl: "https://traces.example/t/{traceId}" },
      { publicUrl: "https://watch.example/" },
    );
    await node.record(verdictOf(1, [finding({ runbook: "https://wiki.example/refunds" })], { runId: "chat/1 ü" }));
    await node.record(verdictOf(1, [], REVISED));
    await expect.poll(hook.types).toEqual(["incident.opened", "incident.resolved"]);
    expect(hook.accepted[0].data).toMatchObject({
      incident: { agent: "support", rule: "refund-amount", runCount: 1, state: "open" },
      run: { agentVersion: "1.4.2", silent: true, findings: [finding()] },
      links: {
        run: "https://watch.example/runs/chat%2F1%20%C3%BC",
        trace: `https://traces.example/t/${"ab".repeat(16)}`,
        runbook: "https://wiki.example/refunds",
      },
    });
    expect(hook.accepted[1].data.incident).toMatchObject({ resolution: "revised", openRunCount: 0 });
  });
});
