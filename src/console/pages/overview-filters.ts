// The filters of the lists behind the overview's figures.
import type { Query } from "../lib/location.js";

export const GROUPS = ["agent", "tool", "rule"] as const;
export type Group = (typeof GROUPS)[number];

export const SILENT: Query = { verdict: "silent", review: "standing" };
export const JUDGED: Query = { verdict: "judged" };

export const during = ({ fromMs, toMs }: { fromMs: number; toMs: number }): Query => ({
  from: new Date(fromMs).toISOString(),
  to: new Date(toMs).toISOString(),
});

/** A warning or a rule on trial is not what failed a run, so it takes no blame. */
export const silentOf = (group: Group, name: string): Query => ({
  ...SILENT,
  [group]: name,
  failing: group !== "agent" || undefined,
});

/** The runs that a rate of silent fails is a share of. */
export const judgedOf = (group: Group, name: string): Query => ({
  ...JUDGED,
  ...{ agent: { agent: name }, tool: { called: name }, rule: {} }[group],
});
