// A lending library with no rules, for tests of the checks that need none.
import { expect } from "vitest";
import { send, trace, watchedNode } from "./story.js";

const SCHEMA = `
  CREATE TABLE loans (id bigint PRIMARY KEY, member bigint, days integer, state text, desk text);
  CREATE TABLE notices (loan bigint PRIMARY KEY)`;

export async function library(settings = {}) {
  const node = await watchedNode(SCHEMA, { runs: { settle: "50ms" }, spotChecks: { share: 0 }, ...settings });
  let last = 0;
  return {
    ...node,
    /**
     * Runs that each lend a book, and their ids once they are judged. `wrote` replaces columns of the row, `also` is
     * more SQL of the same call, and `root` more attributes of the agent's span. The spans go to `via`.
     */
    async lend(count, { wrote = {}, also = (_id) => "", version = "1", tool = "lend", root = {}, via = node } = {}) {
      const [ids, spans] = [[], []];
      while (ids.length < count) {
        const id = ++last;
        const args = { member: 1000 + id * 7, days: 10 + (id % 11) };
        const turn = trace(
          { "writewatch.run.id": `loan-${id}`, "gen_ai.agent.version": version },
          { service: "librarian" },
        );
        const call = turn.call(tool, args, { result: { id } });
        const { member, days, state, desk } = { ...args, state: "out", desk: "Ann North", ...wrote };
        await node.database.script(
          `${call.mark} INSERT INTO loans VALUES (${id}, ${member}, ${days}, '${state}', '${desk}'); ${also(id)}`,
        );
        spans.push(call, turn.root({ "writewatch.run.calls": turn.calls, ...root }));
        ids.push(`loan-${id}`);
      }
      await send(via, spans);
      const settled = () =>
        node.db.query("SELECT FROM runs WHERE id = ANY ($1) AND settled_version IS NOT NULL", [ids]);
      await expect.poll(settled).toHaveLength(count);
      return ids;
    },
    learned: async (tool = "lend") => (await node.get("/api/v1/checks")).learned.find((check) => check.tool === tool),
    rulesOf: async (id) => (await node.get(`/api/v1/runs/${id}`)).rules,
  };
}
