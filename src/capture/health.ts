// How well a source is being captured. It rests on the store and the source, so every node gives the same answer.
import { z } from "zod";
import { messageOf } from "../lib/errors.js";
import type { Watch } from "./settings.js";
import type { Gap, SourceState } from "./sql/sources.js";
import { reasonOf } from "./survey.js";
import type { Look } from "./surveyor.js";

/** Three heartbeats. */
const BEHIND_MS = 15_000;

export const SourceHealth = z.object({
  name: z.string(),
  mode: z.enum(["wal", "triggers"]),
  canary: z.boolean(),
  embedded: z.boolean().describe("It lives in the monitor's own process, as the demo's shop does"),
  state: z
    .enum(["capturing", "behind", "starting", "stopped", "no_answer"])
    .describe("Only `capturing` is well: the source answers, a node reads it, and that node is under 15 s behind"),
  problem: z.string().optional().describe("What is wrong, with its fix"),
  watchedTables: z.number().optional().describe("How many tables have all their writes seen"),
  unwatched: z
    .array(z.string())
    .optional()
    .describe("Tables whose writes should be seen and are not, such as new ones"),
  unwatchedTables: z
    .array(z.object({ table: z.string(), problem: z.string() }))
    .optional()
    .describe("The same tables, each with the cause and the fix"),
  lagMs: z.number().optional().describe("How far the stored watermark is behind. An idle source's moves every 5 s"),
  retainedWalBytes: z.number().optional(),
  lastGap: z
    .object({ fromMs: z.number(), toMs: z.number(), reason: z.string() })
    .optional()
    .describe("The latest loss. The time before capture began is none"),
});
export type SourceHealth = z.infer<typeof SourceHealth>;

/** With an `error`, the look is the last one that the source answered. */
export function healthOf(watch: Watch, look: Partial<Look> & { error?: unknown }): SourceHealth {
  const { name, mode, canary } = watch;
  const { catalog, tables = [], state, error } = look;
  const nowMs = error || !catalog ? Date.now() : catalog.checkedAtMs;
  const lagMs = state?.progress && Math.max(0, nowMs - state.progress.atMs);
  const unwatchedTables =
    catalog &&
    tables.flatMap(({ name, lapse }) =>
      lapse ? [{ table: name, problem: `${reasonOf(name, lapse)} ${lapse.fix}` }] : [],
    );
  return {
    name,
    mode,
    canary,
    embedded: !("url" in watch),
    state: error ? "no_answer" : stateOf(state, lagMs),
    problem: error
      ? `cannot read the database: ${messageOf(error)}. Check its URL, or run \`writewatch doctor\``
      : (state?.problem ?? undefined),
    watchedTables: catalog && [...catalog.tables.values()].filter(({ fault }) => !fault).length,
    unwatched: unwatchedTables?.map(({ table }) => table),
    unwatchedTables,
    lagMs,
    lastGap: state && lastLoss(state),
  };
}

function stateOf(stored: SourceState | undefined, lagMs: number | undefined): SourceHealth["state"] {
  if (stored && (stored.problem || !stored.held)) return "stopped";
  if (lagMs === undefined) return "starting";
  return lagMs < BEHIND_MS ? "capturing" : "behind";
}

export const asGap = ({ fromMs, toMs, reason }: Gap): Gap => ({ fromMs, toMs, reason });

/** A loss of the whole source stands for the tables' losses of the same time. */
function lastLoss({ gaps, tableGaps }: SourceState): Gap | undefined {
  const whole = gaps.findLast((gap) => gap.fromMs > 0);
  const own = tableGaps.findLast(({ lost, fromMs }) => lost && fromMs > (whole?.toMs ?? 0));
  return own ? asGap(own) : whole;
}
