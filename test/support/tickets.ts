// A help desk with one rule, for tests of the API and the console.
import { folderWith } from "./cli.js";
import { runLike, send, trace, watchedNode } from "./story.js";

const SCHEMA = `
  CREATE TABLE tickets (id bigint PRIMARY KEY, status text, subject text);
  INSERT INTO tickets SELECT n, 'open', 'Where is my parcel?' FROM generate_series(1, 9) AS n;
  INSERT INTO tickets VALUES (9007199254740993, 'open', 'A large key')`;

export const RULES = `
contracts:
  set_status:
    writes:
      - update: tickets
        where: { id: args.id }
        expect: { status: args.status }
`;

export async function helpDesk(settings = {}) {
  const rules = folderWith({ "desk.yaml": RULES });
  const node = await watchedNode(SCHEMA, { rules, runs: { settle: "50ms" }, ...settings });
  const headers = settings.auth ? { authorization: `Bearer ${settings.auth.tokens.at(-1).token}` } : {};
  const get = async (path) => (await fetch(node.url + path, { headers })).json();
  return {
    ...node,
    get,
    rules,
    /** A run that asks to put a ticket on hold. Its tool writes `wrote`, and says OK. */
    async run(id, ticket, wrote, { agent = "support", args = {}, reply = "It is on hold.", until = {} } = {}) {
      const turn = trace({ "writewatch.run.id": id }, { service: agent });
      const call = turn.call("set_status", { id: ticket, status: "hold", ...args });
      await node.database.script(`${call.mark} UPDATE tickets SET status = '${wrote}' WHERE id = ${ticket}`);
      const end = turn.root({ "writewatch.run.calls": turn.calls, "writewatch.run.reply": reply });
      await send(node, [call, end], headers);
      return runLike({ get }, id, { verdict: wrote === "hold" ? "pass" : "fail", ending: "signalled", ...until });
    },
  };
}
