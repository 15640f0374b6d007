import pLimit from "p-limit";
import { z } from "zod";
import { firstDrafts } from "../../authoring/first-drafts.js";
import type { LiveRules } from "../../authoring/live-rules.js";
import { compileDraft, DRAFT_FILE, isInDraft, Trial, tryDraft } from "../../authoring/workbench.js";
import { stopAt } from "../../engine/rules/rule-set.js";
import { HttpError } from "../../lib/errors.js";
import { MAX_PROBLEMS, type Problem, ProblemsError } from "../../lib/yaml.js";
import { PRODUCTION } from "../../model/scope.js";
import { Backtest, backtestDraft, rowSourceFor } from "../../runs/backtest.js";
import type { RunsContext } from "../../runs/context.js";
import { requireJudgement, requireRun } from "../../runs/stored.js";
import { type Route, route } from "../route.js";

const MAX_DRAFT_LENGTH = 32_000;
/** Drafts are judged by the process that judges live runs, so few are tried at once and few may wait. */
const AT_ONCE = 2;
const MAX_WAITING = 6;

const DraftBody = z.strictObject({
  rules: z
    .string()
    .max(MAX_DRAFT_LENGTH, `a draft may have ${MAX_DRAFT_LENGTH} characters at most`)
    .describe("The text of one rule file. It may use the names of the rules in force"),
});

const DraftProblems = z.array(
  z.object({
    file: z.string().nullable().describe("Null for the draft"),
    line: z.number(),
    column: z.number(),
    message: z.string(),
  }),
);
export type DraftProblems = z.infer<typeof DraftProblems>;

export const TrialReply = z.object({
  errors: DraftProblems.describe("What a monitor would refuse the file for"),
  warnings: DraftProblems.describe("Tools, arguments and values that have not been seen"),
  trial: Trial.nullable().describe("Null where there are errors"),
});
export type TrialReply = z.infer<typeof TrialReply>;

export const DraftsReply = z.object({
  agent: z.string(),
  items: z.array(z.object({ title: z.string(), yaml: z.string() })),
});
export type DraftsReply = z.infer<typeof DraftsReply>;

const listed = (problems: Problem[]): DraftProblems =>
  problems.slice(0, MAX_PROBLEMS).map((it) => ({ ...it, file: it.file === DRAFT_FILE ? null : it.file }));

export function workbenchRoutes(runs: RunsContext, rules: LiveRules): Route[] {
  const limit = pLimit(AT_ONCE);
  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    if (limit.pendingCount >= MAX_WAITING)
      throw new HttpError(429, "too many drafts are being tried. Try again shortly");
    return limit(work);
  }

  return [
    route({
      method: "get",
      path: "/api/v1/runs/:id/drafts",
      summary: "Rule files to start from, each made of a call or a row of this run",
      role: "reviewer",
      reply: DraftsReply,
      async handle({ params }) {
        const judgement = await requireJudgement(runs.db, await requireRun(runs.db, PRODUCTION, params.id));
        return { agent: judgement.evidence.run.agent, items: firstDrafts(judgement, rules.current) };
      },
    }),
    route({
      method: "post",
      path: "/api/v1/runs/:id/trial",
      summary: "Check a draft rule file, explain what it does with this run, and give its test case. Nothing is stored",
      role: "reviewer",
      body: DraftBody,
      reply: TrialReply,
      handle: ({ principal, params, body }) =>
        inTurn(async () => {
          const run = await requireRun(runs.db, PRODUCTION, params.id);
          let warnings: DraftProblems = [];
          try {
            const draft = compileDraft(rules.current, body.rules);
            const { missing, mistyped, unseen } = await rules.checkNamesOf(draft.rules);
            warnings = listed([...mistyped, ...unseen].filter(isInDraft));
            stopAt(missing.filter(isInDraft));
            const source = rowSourceFor(runs, run, principal.role === "admin");
            return { errors: [], warnings, trial: await tryDraft(draft, source, await requireJudgement(runs.db, run)) };
          } catch (error) {
            if (!(error instanceof ProblemsError)) throw error;
            return { errors: listed(error.problems), warnings, trial: null };
          }
        }),
    }),
    route({
      method: "post",
      path: "/api/v1/backtest",
      summary: "The stored runs that a draft rule file would hit, among the next thousand at most. Nothing is stored",
      role: "reviewer",
      body: DraftBody.extend({
        agent: z.string().optional(),
        cursor: z
          .string()
          .regex(/^-?\d{1,18}_\d{1,18}$/, "expected the `next` of an earlier reply")
          .optional(),
      }),
      reply: Backtest,
      handle: ({ principal, body: { rules: text, ...filter }, response }) =>
        inTurn(() =>
          backtestDraft(runs, compileDraft(rules.current, text), {
            ...filter,
            mayReadRows: principal.role === "admin",
            isWanted: () => !response.closed,
          }),
        ),
    }),
  ];
}
