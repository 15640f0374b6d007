// `record` and `live` against conversations that were recorded with the official session proxy.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { z } from "zod";
import { folderWith, writewatch } from "../../../test/support/cli.js";
import { liveSettings } from "../../../test/support/desk.js";
import { jsonServer, playing, scriptedModels } from "../../../test/support/scripted-models.js";
import { needShared } from "../../../test/support/tools.js";
import { applyChanges } from "../../engine/judge/rows.js";
import { readAllJsonLines } from "../../lib/files.js";
import { canonicalJson } from "../../lib/json.js";
import { readPack, startingRows } from "../../packs/pack.js";
import { dependsOnRealDate, TEST_LIST, tableFacts } from "../benchmark.js";
import { runLive } from "../live/live.js";
import { recordPack } from "../record/record.js";
import { LiveSettings } from "../settings.js";

const BENCH = await needShared("the session proxy's protocol", "thinkingbox-bench");
const read = (file: string) => readAllJsonLines(join(BENCH, file), z.any());
const ok = (value) => ({ body: { success: true, content: { value } } });
const sorted = (values) => values.map(canonicalJson).sort();

const pack = BENCH && (await readPack(BENCH));
const [conversations, references, varied] = await Promise.all(
  ["session-proxy", "runs/golden", "runs/varied"].map((name) => (BENCH ? read(`${name}.jsonl.gz`) : [])),
);
const runs = new Map([...references, ...varied].map((run) => [run.id, run]));

describe.skipIf(!BENCH)("with recorded conversations", () => {
  /**
   * Answers as the proxy did, and refuses a request that it was not sent. It was asked for its state only at the end,
   * so the states before that are made from the run's changes.
   */
  async function recordedProxy(conversationOf) {
    const sessions = new Map();
    const proxy = await jsonServer(({ path, body }) => {
      if (path === "/session_create")
        sessions.set(body.session_id, { ...conversationOf(body), calls: 0, created: body });
      const session = sessions.get(body.session_id);
      const run = runs.get(session.run);
      const exchange = session.exchanges.filter((one) => one.path === path)[
        path === "/call_tool" ? session.calls++ : 0
      ];
      const shape = ({ session_id, server_config = {}, available_tools, ...rest }) =>
        canonicalJson([rest, Object.keys(server_config), available_tools?.length > 0]);
      if (shape(body) !== shape(exchange.request))
        return { status: 400, body: { success: false, content: { value: "unexpected" } } };
      if (path !== "/get_effects" || session.calls === run.calls.length) return { body: exchange.response };

      const [[scenario, effects]] = Object.entries(exchange.response.content.value);
      const changes = run.calls.slice(0, session.calls).flatMap((call) => call.changes);
      const bare = !session.created.server_config[scenario].data_patch;
      const mapTables = (change) =>
        Object.fromEntries(
          Object.entries(effects.initial_db_state).map(([table, rows]) => [table, change(table, rows)]),
        );
      const initial_db_state = mapTables((table, rows) =>
        bare ? pack.domains.get(run.domain).tables[table].rows : rows,
      );
      const result_db_state = mapTables((table, rows) => applyChanges(rows, table, changes));
      return ok({ [scenario]: { ...effects, initial_db_state, result_db_state } });
    });
    onTestFinished(proxy.close);
    return proxy;
  }

  test("a live attempt that makes a conversation's calls gets its official verdict, from both judges", async () => {
    let [conversation] = conversations;
    const proxy = await recordedProxy(() => conversation);
    const models = await scriptedModels(playing(() => runs.get(conversation.run)));
    onTestFinished(models.close);
    const settings = LiveSettings.parse(liveSettings(proxy, models, { policies: "prompt" }));
    expect(conversations).toHaveLength(15);
    const own = references.filter(({ task }) => conversations.some((one) => one.task === task));
    const dir = folderWith({ "runs/golden.jsonl": own.map((run) => JSON.stringify(run)).join("\n") });
    const few = { ...pack, dir, tasks: new Map(own.map(({ task }) => [task, pack.tasks.get(task)])) };
    for (conversation of conversations) {
      const journal = { entries: [], append: async () => {} };
      const live = await runLive({
        pack: few,
        settings,
        journal,
        only: [conversation.task],
        signal: new AbortController().signal,
      });
      const { official, calls } = runs.get(conversation.run);
      const outcome = official.pass ? "pass" : "fail";
      expect(live.attempts).toMatchObject([{ outcome, verdict: outcome, official: { pass: official.pass }, calls }]);
    }
  });

  test("record gives the pack's starting states, expected changes and reference runs", async () => {
    const golden = conversations.filter(({ run }) => run.startsWith("golden"));
    const files = { [TEST_LIST]: stringify(golden.map(({ task }) => task)) };
    for (const { task, exchanges } of golden) {
      const { server_config, available_tools } = exchanges[0].request;
      const [file, name] = task.split(":");
      const docstring = stringify({ query: 'A 24" screen\\', init: server_config })
        .replaceAll("\\", "\\\\")
        .replace(/^/gm, "    ");
      files[`dataset/test_case/any/${file}`] =
        `def ${name}(x: TestContext, judge: Judge):\n    """!\n${docstring}"""\n`;
      files[`dataset/scenario/${Object.keys(server_config)[0]}.yaml`] = stringify({
        world_state: {},
        tools: available_tools.map((tool) => ({ name: tool })),
        bot_instructions: "Help.",
      });
    }
    const dataset = folderWith(files);
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: dataset })
        .toString()
        .trim();
    git("init", "-q");
    git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "data");
    const scenarioOf = (request) => Object.keys(request.server_config)[0];
    const proxy = await recordedProxy((body) =>
      golden.find(({ exchanges }) => scenarioOf(exchanges[0].request) === scenarioOf(body)),
    );

    const out = folderWith();
    await recordPack({ dataset, sandbox: { url: proxy.url }, out, taskCount: 5, concurrency: 2 });
    const made = await readPack(out);
    expect(made.tasks.size).toBe(5);
    for (const task of made.tasks.values()) {
      const theirs = pack.tasks.get(task.id);
      const start = (from, one) =>
        Object.keys(from.domains.get(one.domain).tables).map((table) =>
          sorted(startingRows(from.domains.get(one.domain), one, table)),
        );
      expect(start(made, task)).toEqual(start(pack, theirs));
      expect([sorted(task.expected), task.goldenHash, task.query]).toEqual([
        sorted(theirs.expected),
        theirs.goldenHash,
        'A 24" screen\\',
      ]);
    }
    const recorded = await readAllJsonLines(join(out, "runs/golden.jsonl.gz"), z.any());
    expect(recorded.map(({ calls }) => calls)).toEqual(golden.map(({ run }) => runs.get(run).calls));
    expect(JSON.parse(readFileSync(join(out, "source.json"), "utf8")).commit).toBe(git("rev-parse", "HEAD"));

    const short = await writewatch([
      "canary",
      "record",
      "--dataset",
      dataset,
      "--sandbox",
      proxy.url,
      "--out",
      folderWith(),
    ]);
    expect([short.status, short.stderr]).toEqual([2, expect.stringContaining("lists 5 tasks, not 507")]);
  });

  test("the keys and ignored columns that record supplies are the pack's", () => {
    for (const [name, { tables }] of pack.domains) {
      for (const [table, { key, ignore }] of Object.entries(tables))
        expect(tableFacts(name, table)).toEqual({ key, ignore });
    }
  });

  test("the warranty tasks are marked as depending on the real date", () => {
    const marked = [...runs.values()]
      .filter((run) => run.kind === "golden" && dependsOnRealDate(run))
      .map(({ task }) => task.slice(-9));
    expect(marked).toEqual(expect.arrayContaining(["ST009_005", "ST013_001", "ST013_003", "ST013_008"]));
    expect(marked).toHaveLength(12);
  });
});
