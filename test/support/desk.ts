// A help desk with one table, as a pack and as a stand-in for the session proxy.
import { folderWith } from "./cli.js";
import { jsonServer } from "./scripted-models.js";

const jsonLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
const ticket = (id, status = "open") => ({ id, status, fee: "10.50" });
const TOOLS = ["set_status", "get_ticket", "search_policy"].map((name) => ({ name, inputSchema: { type: "object" } }));

export const DESK_RULES = {
  "rules.yaml": `
contracts:
  set_status:
    writes:
      - update: tickets
        where: { id: args.id }
        expect: { status: args.status }
policies:
  - for: tickets
    let:
      was: { one: tickets, where: { id: after.id }, at: start }
    checks:
      - id: only-open-tickets
        require: was.status == "open"
`,
};

/** Task `tN` is to close ticket N. Every task has a ticket of that id, so each run needs a fresh start. */
export function deskRun(n: number, status = "closed", stored = status) {
  const change = { table: "tickets", op: "update", key: { id: n }, before: ticket(n), after: ticket(n, stored) };
  const call = { tool: "set_status", args: { id: n, status }, ok: true, result: { id: n }, changes: [change] };
  return { id: `run-${n}`, task: `t${n}`, calls: [call] };
}

export function deskPack(count: number, { rubrics = [] } = {}) {
  const numbers = Array.from({ length: count }, (_, index) => index + 1);
  const domain = {
    scenario: "desk",
    instructions: "Help people.",
    policies: [{ name: "closing.md", text: "Close what is done." }],
    tools: TOOLS,
    tables: { tickets: { key: ["id"], rows: [ticket(0)] } },
  };
  const tasks = numbers.map((n) => ({
    id: `t${n}`,
    domain: "desk",
    query: `Close ticket ${n}`,
    userContext: "Your PIN is 4711.",
    rubrics,
    rows: { tickets: [ticket(n)] },
    expected: deskRun(n).calls[0].changes,
  }));
  return folderWith({
    "domains/desk.json": JSON.stringify(domain),
    "tasks.jsonl": jsonLines(tasks),
    "runs/golden.jsonl": jsonLines(numbers.map((n) => deskRun(n))),
  });
}

/** `interfere` may answer a request in the sandbox's place. */
export async function deskSandbox(interfere = (_request) => undefined) {
  const sessions = new Map();
  const apply = (state, { id, status }) => ({
    tickets: state.tickets.map((row) => (row.id === id ? { ...row, status } : row)),
  });
  const handlers = {
    "/session_create"(_, { session_id, server_config: { desk } }) {
      const start = { tickets: [ticket(0), ...desk.data_patch.tickets] };
      const golden = apply(start, desk.golden_test_case.tool_interactions[0].parameters);
      sessions.set(session_id, { start, now: start, golden });
      return {};
    },
    "/list_tools": () => ({ tools: Object.fromEntries(TOOLS.map((tool) => [tool.name, tool])) }),
    "/call_tool"(session, { tool_name: tool, arguments: args }) {
      if (!session.now.tickets.some(({ id }) => id === args.id))
        return JSON.stringify({ error: "No such ticket", tool });
      if (tool === "set_status") session.now = apply(session.now, args);
      return JSON.stringify({ id: args.id });
    },
    "/get_effects": ({ start, now, golden }) => ({
      desk: {
        initial_db_state: start,
        result_db_state: now,
        golden_db_state: golden,
        result_db_hash: JSON.stringify(now),
        golden_db_hash: JSON.stringify(golden),
        diff: [],
      },
    }),
    "/session_destroy": (_, { session_id }) => sessions.delete(session_id) && "Ok",
  };
  const server = await jsonServer((request) => {
    const reply = interfere(request);
    if (reply) return reply;
    const value = handlers[request.path](sessions.get(request.body.session_id), request.body);
    return { body: { success: true, content: { value } } };
  });
  return { ...server, sessions };
}

/** A script for `scriptedModels`: the agent sets the status that `statusOf` gives, and the user hangs up. */
export function deskScript(statusOf = (_n) => "closed") {
  return ({ model, said, results }) => {
    if (model === "user") return { say: "[HANG UP]" };
    const id = Number(/\d+/.exec(said[0])[0]);
    return results.length === 0 ? { tool: "set_status", args: { id, status: statusOf(id) } } : { say: "Done." };
  };
}

export function liveSettings(sandbox, models, more = {}) {
  const model = (name) => ({ baseUrl: `${models.url}/v1`, model: name, apiKey: "sk-secret" });
  return { sandbox: { url: sandbox.url }, agent: model("agent"), user: model("user"), judge: model("judge"), ...more };
}
