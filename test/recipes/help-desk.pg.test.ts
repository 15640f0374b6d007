import { once } from "node:events";
import express from "express";
import { describe, expect, onTestFinished, test } from "vitest";
import { createWritewatch } from "../../src/sdk/index.js";
import { needPostgres } from "../support/postgres.js";
import { startNode } from "../support/service.js";

/** A stand-in for a hosted help desk. It answers OK to any update, and quietly ignores one to a closed ticket. */
async function startHelpDesk() {
  const tickets = new Map([
    [7, { id: 7, status: "open" }],
    [8, { id: 8, status: "closed" }],
  ]);
  const server = express()
    .use(express.json())
    .get("/tickets/:id", ({ params }, response) => response.json(tickets.get(Number(params.id)) ?? null))
    .put("/tickets/:id", ({ params, body }, response) => {
      const ticket = tickets.get(Number(params.id));
      if (ticket.status !== "closed") Object.assign(ticket, body);
      response.json({ ok: true });
    })
    .post("/tickets", ({ body }, response) => response.json(tickets.set(9, { id: 9, ...body }).get(9)))
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return async (method, path, body?) => {
    const request = { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
    return (await fetch(`http://127.0.0.1:${server.address().port}${path}`, request)).json();
  };
}

async function start() {
  const [node, desk] = await Promise.all([startNode(), startHelpDesk()]);
  const errors = [];
  const watch = createWritewatch({ agent: "support", url: node.url, onError: (error) => errors.push(error.message) });
  onTestFinished(() => watch.shutdown().then(node.stop));
  const tickets = { table: "tickets", read: ({ id }) => desk("GET", `/tickets/${id}`), timeoutMs: 60_000 };
  const updateTicket = watch.tool("update_ticket", ({ id, status }) =>
    watch.snapshot({ ...tickets, key: { id } }, () => desk("PUT", `/tickets/${id}`, { status })),
  );
  const createTicket = watch.tool("create_ticket", (fields) =>
    watch.snapshot({ ...tickets, key: ({ id }) => ({ id }) }, () => desk("POST", "/tickets", fields)),
  );
  return { node, watch, errors, tickets, updateTicket, createTicket };
}

const status = (op, id, value) => ({ table: "tickets", op, key: { id }, after: { status: value } });
const PATIENT = { timeoutMs: 60_000 };

describe.skipIf(!(await needPostgres("the help-desk recipe")))("snapshots of a help desk", () => {
  test("show an agent its wrong write in time to mend it", async () => {
    const { node, watch, updateTicket, createTicket } = await start();
    const changes = [status("update", 7, "hold"), status("insert", 9, "new")];
    await watch.run({ id: "mended", expect: { changes } }, async (run) => {
      await createTicket({ status: "new" });
      await updateTicket({ id: 7, status: "solved" });
      const check = await run.verify(PATIENT);
      expect(check).toMatchObject({
        verdict: "fail",
        findings: [{ column: "status", expected: "hold", actual: "solved" }],
      });
      expect(check.advice).toContain("hold");
      await updateTicket({ id: 7, status: "hold" });
      expect((await run.verify(PATIENT)).verdict).toBe("pass");
    });
    await expect.poll(async () => (await node.get("/api/v1/runs/mended")).verdict).toBe("pass");
  });

  test("catch an update that was answered OK and ignored", async () => {
    const { node, watch, updateTicket } = await start();
    const changes = [status("update", 8, "open")];
    await watch.run({ id: "ignored", expect: { changes } }, () => updateTicket({ id: 8, status: "open" }));
    await expect
      .poll(() => node.get("/api/v1/runs/ignored"))
      .toMatchObject({
        verdict: "fail",
        findings: [{ kind: "missing_effect", table: "tickets" }, { rule: "stock.nothing-written" }],
      });
  });

  test("that cannot be read fail no call, and pass no run", async () => {
    const { watch, errors, tickets } = await start();
    const read = () => Promise.reject(new Error("rate limit"));
    const update = watch.tool("update_ticket", () =>
      watch.snapshot({ ...tickets, key: { id: 7 }, read }, async () => "ok"),
    );
    await watch.run({ expect: { changes: [] } }, async (run) => {
      expect(await update()).toBe("ok");
      expect((await run.verify({ timeoutMs: 3000 })).verdict).toBe("inconclusive");
    });
    expect(errors).toEqual(["No snapshot of tickets could be taken: rate limit"]);
  });
});
