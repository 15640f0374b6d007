// Which hops from an agent to an alert have been seen to work, and what to do about the rest.
import { z } from "zod";
import type { ReceiverHealth } from "../alerts/schemas.js";
import type { LiveRules } from "../authoring/live-rules.js";
import type { SourceHealth } from "../capture/health.js";
import { troubleOf } from "../capture/trouble.js";
import { plural } from "../engine/judge/wording.js";
import { Time } from "../lib/time.js";
import type { RecentRuns } from "../runs/recent.js";

const QUIET_MS = 86_400_000;

export const Step = z.object({
  id: z.enum(["spans", "capture", "markers", "rules", "receivers"]),
  state: z
    .enum(["works", "untried", "missing", "failing"])
    .describe("`untried`: it is set up, or needs an earlier step, and has not been seen to work"),
  found: z.string().describe("What has been seen"),
  at: Time.optional().describe("When it was last seen to work"),
  runId: z.string().optional().describe("A run that shows it"),
  next: z.string().optional().describe("What to do"),
});
export type Step = z.infer<typeof Step>;

export const FirstRun = z.object({
  steps: z.array(Step),
  next: Step.shape.id.nullable().describe("The first step that fails, else the first that does not work yet"),
  demo: z.boolean().describe("The watched database is the demo's made-up shop"),
  embeddedStore: z.boolean(),
});
export type FirstRun = z.infer<typeof FirstRun>;

export interface Observed {
  /** Where agents reach this monitor. */
  url: string;
  embeddedStore: boolean;
  recent: RecentRuns;
  stall: string | undefined;
  /** Those of production. */
  sources: SourceHealth[];
  rules: Pick<LiveRules, "current" | "reloadError">;
  /** Those that take incidents. */
  receivers: ReceiverHealth[];
}

type Outcome = Omit<Step, "id">;

const isDemo = (sources: SourceHealth[]): boolean => sources.some(({ embedded }) => embedded);

const shownBy = ({ id, startedAt }: { id: string; startedAt: Date }): Partial<Step> => ({
  runId: id,
  at: startedAt.toISOString(),
});

function spans({ url, recent: { latest, withCalls }, stall }: Observed): Outcome {
  if (stall) return { state: "failing", found: stall, next: "Run `writewatch doctor`." };
  if (withCalls && withCalls.endedAt.getTime() < Date.now() - QUIET_MS) {
    const next = "Check that the agent is running, and that its spans reach this monitor.";
    return { state: "untried", found: "No tool call has been reported for over a day.", next, ...shownBy(withCalls) };
  }
  if (withCalls) {
    return { state: "works", found: `Agent "${withCalls.agent}" has reported its tool calls.`, ...shownBy(withCalls) };
  }
  const next = `Wrap the agent's tools with the SDK's \`watch.tool\`, or send its OpenTelemetry spans to \`${url}/v1/traces\`.`;
  if (!latest) return { state: "missing", found: "No run of an agent has arrived.", next };
  return { state: "untried", found: "Runs arrive, but no recent one has a tool call.", next, ...shownBy(latest) };
}

function capture({ sources }: Observed): Outcome {
  if (sources.length === 0) {
    return {
      state: "missing",
      found: "No database is watched, so a wrong or missing write cannot be seen.",
      next: "Set `WRITEWATCH_DATABASE_URL`, run `writewatch setup --apply --owner-url URL`, and start the monitor again.",
    };
  }
  for (const source of sources) {
    const [unwatched] = source.unwatchedTables ?? [];
    const next = troubleOf(source) ?? (unwatched && `Table ${unwatched.problem}`);
    if (!next) continue;
    const state = source.state === "starting" ? "untried" : "failing";
    return { state, found: `Not all changes of source "${source.name}" are arriving.`, next };
  }
  const each = sources.map(({ name, watchedTables = 0 }) => `${plural(watchedTables, "table")} of source "${name}"`);
  return { state: "works", found: `Changes are read from ${each.join(", and ")}.` };
}

function markers({ sources, recent: { withCalls, withMarker } }: Observed): Outcome {
  if (sources.length === 0) return { state: "untried", found: "Markers can be seen only in a watched database." };
  if (withMarker) {
    return { state: "works", found: "A row change was tied to the call that made it.", ...shownBy(withMarker) };
  }
  return {
    state: "untried",
    found: withCalls ? "No recent run has a marked write." : "No tool call has been seen yet.",
    next: "Wrap the tools' database pool with the SDK's `watch.pg`, and have a tool write a row.",
  };
}

function rules({ rules: { current, reloadError } }: Observed): Outcome {
  if (reloadError) {
    return { state: "failing", found: `The rules folder is not in force: ${reloadError}`, next: "Mend that file." };
  }
  const written = current.summaries.filter(({ file, shadow }) => file && !shadow).length;
  if (written > 0) return { state: "works", found: `Runs are held to ${plural(written, "written rule")}.` };
  return {
    state: "missing",
    found: "No written rule can fail a run, so most wrong writes go unchecked.",
    next: "Write a contract, or draft some with `writewatch rules suggest`. Then start the monitor with `--rules FOLDER`.",
  };
}

function receivers({ receivers: all, sources }: Observed): Outcome {
  if (all.length === 0) {
    return {
      state: "missing",
      found: "Alerts go only to the log.",
      next: isDemo(sources)
        ? "Run the demo again with `--webhook-url URL`."
        : "Start the monitor with `--webhook-url URL`, or list Slack, PagerDuty or another under `alerts.receivers`.",
    };
  }
  const test = ({ name }: ReceiverHealth): string => `\`writewatch alerts test ${name}\``;
  const failing = all.find(({ failure }) => failure);
  if (failing) {
    const found = `Receiver "${failing.name}" has not taken an alert: ${failing.failure?.error}`;
    return { state: "failing", found, next: `Check its URL, and run ${test(failing)}.` };
  }
  const untried = all.find(({ deliveredAt }) => !deliveredAt);
  if (untried) {
    return {
      state: "untried",
      found: `Receiver "${untried.name}" is set, and no alert to it is on record.`,
      next: `Have a run fail. Until then, ${test(untried)} sends a sample, which does not show here.`,
    };
  }
  const at = all.flatMap(({ deliveredAt }) => deliveredAt ?? []).sort()[all.length - 1];
  return { state: "works", found: `Alerts have reached ${all.map(({ name }) => `"${name}"`).join(", ")}.`, at };
}

export function firstRunOf(observed: Observed): FirstRun {
  const steps = Object.entries({ spans, capture, markers, rules, receivers }).map(
    ([id, outcomeOf]): Step => ({ id: id as Step["id"], ...outcomeOf(observed) }),
  );
  const next = steps.find(({ state }) => state === "failing") ?? steps.find(({ state }) => state !== "works");
  return { steps, next: next?.id ?? null, demo: isDemo(observed.sources), embeddedStore: observed.embeddedStore };
}
