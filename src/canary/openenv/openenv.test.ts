import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { PRICES, rig } from "../../../test/support/live-rig.js";
import {
  brokenAt,
  calling,
  finishing,
  graded,
  openEnvServer,
  RESET,
  saying,
  toolSays,
  userSays,
} from "../../../test/support/openenv.js";
import { jsonServer } from "../../../test/support/scripted-models.js";
import { recordedEvidence } from "../../packs/recorded.js";
import { reportJunit } from "../report/junit.js";
import { buildReport } from "../report/report.js";
import { reportText } from "../report/text.js";
import { LiveSettings } from "../settings.js";

const CLOSE = { tool: "set_status", args: { id: 1, status: "closed" } };
const ASK = saying("Your PIN?", userSays("4711"));
const CALL = calling({ name: CLOSE.tool, arguments: CLOSE.args }, toolSays('{"id": 1}'));
const whole = (ending) => [RESET, ASK, CALL, saying("Closed. <DONE>", ending)];

const usual = ({ said, results }) =>
  said.length === 1 ? { say: "Your PIN?" } : results.length === 0 ? CLOSE : { say: "Closed. <DONE>" };

async function playing(exchanges, script = usual) {
  const [server, desk] = [await openEnvServer(...exchanges), await rig({ script })];
  const own = { sandbox: undefined, user: undefined, judge: undefined, openenv: { url: server.url, apiKey: "k" } };
  const live = (more = {}, options = {}) => desk.live({ ...own, concurrency: 1, ...more }, options);
  return { server, models: desk.models, live, attempt: async (more) => (await live(more)).attempts[0] };
}

test("the environment gives the prompt, the user and the reward, and the report claims no findings", async () => {
  const { live, server, models } = await playing([whole(graded(1)), whole(graded(0))]);
  const { attempts } = await live({ attempts: 2 });
  expect(attempts).toMatchObject([
    { outcome: "pass", reward: 1, ending: "done", reply: "Closed. <DONE>", calls: [{ ...CLOSE, result: { id: 1 } }] },
    { outcome: "fail", reward: 0, findings: [] },
  ]);
  expect(models.requests[1].body.messages.map(({ content }) => content)).toEqual([
    "End with <DONE>.\n\nHelp people.",
    "Close ticket 1",
    "Your PIN?",
    "4711",
  ]);
  await expect.poll(() => [server.closedInOrder, server.open]).toEqual([2, 0]);
  expect(new Set(server.authorization)).toEqual(new Set(["Bearer k"]));

  const report = buildReport(attempts, { prices: PRICES });
  expect(report.overall).toMatchObject({ passAt1: 0.5, effectsHidden: 2, statePassed: null, silentShare: null });
  expect(Object.values(report.overall.signatures)).toEqual([0, 0, 0, 0]);
  expect(reportText(report)).toContain("OpenEnv hides effects, so there are no findings");
  expect(reportText(report)).not.toMatch(/silent|signature/);
  expect(reportJunit(report, attempts)).toContain('<failure type="reward" message="The reward is 0.');
  expect(() => recordedEvidence(attempts[1], "desk")).toThrow("cannot be judged");
});

test("a run that the spending limit stopped goes on, and pays for no reply twice", async () => {
  const { live, models } = await playing([whole(graded(1))]);
  expect((await live({ prices: PRICES, maxCostUsd: 2 })).stopped.message).toContain("$2.00 is spent");
  expect((await live({ prices: PRICES, maxCostUsd: 9 })).attempts).toMatchObject([{ outcome: "pass" }]);
  expect(models.requests).toHaveLength(3);
});

test("the user's own agent works through the environment, and may end the conversation itself", async () => {
  const { attempt } = await playing([
    [RESET, CALL, saying("Bye.", userSays("Wait!")), finishing(graded(1, "harness"))],
  ]);
  const agent = await jsonServer(async ({ body: { mcpUrl } }) => {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(mcpUrl)));
    await client.callTool({ name: CLOSE.tool, arguments: CLOSE.args }).finally(() => client.close());
    return { body: { reply: "Bye.", done: true } };
  });
  onTestFinished(agent.close);
  expect(await attempt({ agent: { provider: "http", url: agent.url } })).toMatchObject({ outcome: "pass" });
});

describe("an episode is graded when", () => {
  test("a tool ends it", async () => {
    const alarm = calling({ name: "RaiseAlarm", arguments: {} }, graded(0, "end_turn_tool"));
    const { attempt } = await playing([[RESET, alarm]], () => ({ tool: "RaiseAlarm", args: {} }));
    expect(await attempt()).toMatchObject({ outcome: "fail", ending: "done", reward: 0 });
  });

  test("the user has had enough", async () => {
    const { attempt } = await playing([[RESET, saying("Your PIN?", graded(0, "user_limit"))]]);
    expect(await attempt()).toMatchObject({ outcome: "fail", ending: "turn-limit" });
  });

  test("a limit of ours is reached, here by calls whose arguments are no JSON", async () => {
    const parse_error = "The arguments must be a JSON object";
    const broken = calling({ name: "set_status", parse_error }, toolSays(parse_error, "invalid_args"));
    const { attempt } = await playing([[RESET, broken, finishing(graded(0, "harness"))]], () => ({
      tool: "set_status",
      raw: "{",
    }));
    expect(await attempt({ maxCalls: 1 })).toMatchObject({
      outcome: "fail",
      ending: "call-limit",
      calls: [{ ok: false }],
    });
  });
});

test.each([
  ["user", "during user_simulator", brokenAt("user_simulator")],
  ["judge", "during evaluator", brokenAt("evaluator")],
  ["sandbox", "during effects_or_evaluator", brokenAt("effects_or_evaluator")],
  ["sandbox", "closed the connection", "hang up"],
  ["sandbox", "no OpenEnv message", { hello: 1 }],
  ["sandbox", "did not grade it", { type: "observation", data: { observation: { kind: "terminal" }, done: true } }],
  ["time", "attemptTimeout", undefined],
])("a failure of the %s (%s) is a system error, not a reward of 0", async (source, message, answer) => {
  const { attempt, server } = await playing([[answer ? RESET : [RESET[0]], saying("Your PIN?", answer)]]);
  const { outcome, error } = await attempt({ attemptTimeout: answer ? "1m" : "100ms" });
  expect([outcome, error]).toEqual(["error", { source, message: expect.stringContaining(message) }]);
  await expect.poll(() => server.open).toBe(0);
});

test("a full server is waited for", async () => {
  const { attempt } = await playing(["full", whole(graded(1))]);
  expect(await attempt()).toMatchObject({ outcome: "pass" });
});

test("nothing is played until the server is ready", async () => {
  const { live, server } = await playing([whole(graded(1))]);
  server.readiness = { ready: false, data: true, judge_model: false, typesense: { ready: null } };
  expect((await live()).stopped).toEqual({ badInput: false, message: expect.stringMatching(/It lacks: judge_model$/) });
  expect((await live({ openenv: { url: `${server.url}/other` } })).stopped.badInput).toBe(true);
  expect(server.connections).toBe(0);
});

test("settings that OpenEnv would ignore are refused, and without it the sandbox and the user are needed", () => {
  const [server, agent] = [{ url: "http://127.0.0.1:1" }, { baseUrl: "http://127.0.0.1:1", model: "m" }];
  const refused = (live) => LiveSettings.safeParse({ agent, ...live }).error.issues.map(({ path }) => path[0]);
  expect(refused({ openenv: server, user: agent, policies: "prompt" })).toEqual(["user", "policies"]);
  expect(refused({})).toEqual(["sandbox", "user"]);
});
