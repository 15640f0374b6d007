// Attempts in a fresh session of the sandbox, with our own simulated user and judge of rubrics.
import { failsRun } from "../../model/verdict.js";
import type { Domain, RecordedRun, Task } from "../../packs/format.js";
import { domainOf, type Pack, taskOf } from "../../packs/pack.js";
import { judgeRecorded } from "../../packs/recorded.js";
import { isPolicySearch } from "../benchmark.js";
import type { SandboxAddress } from "../sandbox/proxy.js";
import { Session, type SessionPlan } from "../sandbox/session.js";
import type { LiveSettings } from "../settings.js";
import { SystemError } from "../system-error.js";
import type { Model } from "./model.js";
import { answerRubric, userTurn } from "./model-roles.js";
import type { Venue, Visit } from "./venue.js";

interface Setting {
  pack: Pack;
  sandbox: SandboxAddress;
  policies: LiveSettings["policies"];
  user: Model;
  judge: Model;
}

export function sandboxVenue(setting: Setting): Venue {
  const { pack, sandbox, policies, judge } = setting;
  return {
    async play(visit) {
      const { reference, attempt, means } = visit;
      const task = taskOf(pack, reference);
      const plan = sessionPlan(domainOf(pack, task), task, reference, policies);
      await Session.with(sandbox, plan, (session) => inSession(setting, task, session, visit));
      for (const question of (task.rubrics ?? []).map(String)) {
        attempt.rubrics.push({ question, pass: await answerRubric(judge, attempt.reply ?? "", question, means) });
      }
      return attempt.official?.pass === true && attempt.rubrics.every(({ pass }) => pass);
    },
  };
}

function sessionPlan(domain: Domain, task: Task, reference: RecordedRun, policies: Setting["policies"]): SessionPlan {
  const sources = domain.policies.map(({ name, text }) => ({ name, snippets: [text] }));
  const calls = reference.calls.map(({ tool, args }) => ({ tool, parameters: args }));
  return {
    scenario: domain.scenario as string,
    config: {
      data_patch: task.rows,
      golden_test_case: { tool_interactions: calls },
      ...(policies === "search" ? { sources } : {}),
    },
    tools: domain.tools.map(({ name }) => name).filter((name) => policies === "search" || !isPolicySearch(name)),
    keyColumns: (table) => domain.tables[table]?.key ?? ["id"],
  };
}

async function inSession(setting: Setting, task: Task, session: Session, visit: Visit): Promise<void> {
  const { pack, user } = setting;
  const { attempt, means } = visit;
  // Before anything is paid for.
  if (task.goldenHash && (await session.effects()).golden_db_hash !== task.goldenHash) {
    throw new SystemError("sandbox", "the sandbox's reference state is not the pack's. Are both of the same release?");
  }
  const domain = domainOf(pack, task);
  const policies = setting.policies === "prompt" ? domain.policies.map(({ name, text }) => `# ${name}\n\n${text}`) : [];
  attempt.calls = session.calls;
  await visit.converse({
    instructions: [domain.instructions, ...policies].join("\n\n"),
    tools: await session.tools(),
    call: (tool, args) => session.call(tool, args),
    opening: task.query as string,
    answer: async (conversation, done) =>
      done ? undefined : userTurn(user, task.userContext ?? "", conversation, means),
  });

  const effects = await session.effects();
  attempt.official = { pass: effects.result_db_hash === effects.golden_db_hash, diff: effects.diff };
  attempt.wrote = session.changesBetween(effects.initial_db_state, effects.result_db_state).length > 0;
  const { verdict, findings } = judgeRecorded(pack, attempt, "answer-key").verdict;
  attempt.verdict = verdict;
  attempt.findings = findings.filter(failsRun).map(({ kind, message }) => ({ kind, message }));
}
