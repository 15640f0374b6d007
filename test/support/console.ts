// One node, store, watched database and browser for a whole file of the console's tests.
import { afterAll, vi } from "vitest";
import { launchBrowser, newPage } from "./browser.js";
import { folderWith } from "./cli.js";
import { needPostgres } from "./postgres.js";
import { call, TOKEN_AUTH, TOKENS } from "./requests.js";
import { send, trace, watchedNode } from "./story.js";
import { RULES } from "./tickets.js";
import { need } from "./tools.js";

const TICKETS = `
  CREATE TABLE tickets (id bigint PRIMARY KEY, status text, subject text);
  INSERT INTO tickets SELECT n, 'open', 'Where is my parcel?' FROM generate_series(1, 2000) AS n`;

/** Who can sign in, and with which token: each role by its name, and a second reviewer. */
const PEOPLE = { ...TOKENS, approver: "token-of-the-approver-role", colleague: "token-of-a-second-reviewer" };
const tokens = [
  { name: "approver", role: "approver", token: PEOPLE.approver },
  { name: "colleague", role: "reviewer", token: PEOPLE.colleague },
  ...TOKEN_AUTH.tokens,
];

/**
 * Call it at the top of a file, for `describe.skipIf(!rig)`. It is the help desk, unless `schema` and `files` (of rules)
 * say otherwise. The file's tests share it, so each takes an agent's name of its own. Pages are the last build's.
 */
export async function consoleRig(suite, { schema = TICKETS, files = { "desk.yaml": RULES }, ...settings } = {}) {
  const browser = (await needPostgres(suite)) && (await need(suite, launchBrowser));
  if (!browser) return undefined;
  afterAll(() => browser.close());
  const rules = folderWith(files);
  const node = await watchedNode(schema, { rules, auth: { tokens }, runs: { settle: "50ms" }, ...settings }, afterAll);
  const api = (request, body = undefined, as = "admin") => call(node, request, body, PEOPLE[as]);
  const get = async (path) => (await api(`GET ${path}`)).body;
  let tickets = 0;

  return {
    ...node,
    rulesFolder: rules,
    browser,
    api,
    get,

    /** A signed-in page at `path`, which closes with the test. `as: null` is signed out. The rest is Playwright's. */
    async open(path, { as = "reviewer", ...options } = {}) {
      const page = await newPage(browser, node, options);
      if (as) await page.request.post(`${node.url}/api/v1/session`, { data: { token: PEOPLE[as] } });
      await page.goto(node.url + path);
      return page;
    },

    /** A call that asks to put a ticket, by default an unused one, on hold. Its tool writes `wrote`, and says OK. */
    setStatus(wrote = "solved", ticket = ++tickets, args = {}) {
      const sql = `UPDATE tickets SET status = '${wrote}' WHERE id = ${ticket}`;
      return { tool: "set_status", args: { id: ticket, status: "hold", ...args }, sql };
    },

    /**
     * Plays runs, each `{id, agent, calls: [{tool, args, result, failed, sql}], attributes, atMs}`, and waits for their
     * verdicts. They start in the order given. With no `calls`, a run sets a wrong status. An id that was played before
     * gets a new revision, with these calls added.
     */
    async play(runs) {
      const ids = runs.map(({ id }) => id);
      const revisions = async () => {
        const judged = "SELECT id, revision FROM runs WHERE id = ANY ($1) AND verdict <> 'pending'";
        return new Map((await node.db.query(judged, [ids])).map(({ id, revision }) => [id, revision]));
      };
      const before = await revisions();
      const firstMs = Date.now() - runs.length;
      const writes = [];
      const spans = runs.flatMap(({ id, agent = "support", calls = [this.setStatus()], attributes, atMs }, index) => {
        const startMs = atMs ?? firstMs + index;
        const turn = trace({ "writewatch.run.id": id }, { service: agent, atMs: startMs });
        const made = calls.map(({ tool, args, sql, ...more }, place) => {
          const span = turn.call(tool, args, { atMs: startMs + place, ...more });
          if (sql) writes.push(`BEGIN; ${span.mark} ${sql}; COMMIT;`);
          return span;
        });
        return [...made, turn.root({ "writewatch.run.calls": turn.calls, ...attributes })];
      });
      if (writes.length > 0) await node.database.script(writes.join("\n"));
      await send(node, spans, { authorization: `Bearer ${PEOPLE.ingest}` });
      const judged = async () => {
        const now = await revisions();
        return ids.every((id) => now.get(id) > (before.get(id) ?? 0));
      };
      await vi.waitUntil(judged, { timeout: 60_000, interval: 25 });
    },
  };
}
