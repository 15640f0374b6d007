// The report of each agent's tool surface: what it could do without, and where its writes have no safety net.
import { z } from "zod";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { groupBy } from "../lib/group.js";
import { PRODUCTION } from "../model/scope.js";
import { countRuns } from "../runs/rollups/count.js";
import type { Facet } from "../runs/rollups/facets.js";
import type { Db } from "../store/db.js";
import { seenTools } from "./sql/tools.js";

const DAY_MS = 86_400_000;

const ReportedTool = z.object({
  name: z.string(),
  firstSeenAt: z.iso.datetime(),
  lastCalledAt: z.iso.datetime().nullable().describe("At any time, also before the period"),
  runs: z.int().describe("The runs of the period that called it"),
  offered: z.boolean(),
  writes: z.boolean(),
  contract: z.enum(["written", "shadow", "none"]),
  gated: z.boolean().describe("Its latest write went through the gate, and not in shadow mode"),
  notUndoable: z.string().nullable().describe("Why undo could not put one of its writes back"),
});
export type ReportedTool = z.infer<typeof ReportedTool>;

const AgentTools = z.object({
  agent: z.string(),
  runs: z.int(),
  tools: z.array(ReportedTool),
  neverCalled: z.array(z.string()).nullable().describe("Null where no span of the period listed the tools on offer"),
  withoutContract: z.array(z.string()),
  unprotected: z.array(z.string()).describe("Writing tools that are neither gated nor undoable"),
});
export type AgentTools = z.infer<typeof AgentTools>;

export const ToolReport = z.object({
  days: z.int(),
  from: z.iso.datetime().describe("The judged runs that started at or after this time are counted"),
  agents: z.array(AgentTools),
});
export type ToolReport = z.infer<typeof ToolReport>;

export async function reportTools(db: Db, rules: RuleSet, days: number, only?: string): Promise<ToolReport> {
  const since = new Date(Date.now() - days * DAY_MS);
  const facets: Facet[] = ["verdict", "called"];
  const counted = await countRuns(db, { scope: PRODUCTION, facets, byAgent: facets, fromMs: since.getTime() });
  const counts = groupBy(counted, ({ agent }) => agent);
  const agents = [...groupBy(await seenTools(db, since, only), ({ agent }) => agent)].map(([agent, seen]) => {
    const of = (wanted: Facet) => (counts.get(agent) ?? []).filter(({ facet }) => facet === wanted);
    const runs = new Map(of("called").map(({ name, runs }) => [name, runs]));
    const { contracts } = rules.program.forAgent(agent);
    const tools = seen.map(({ tool, firstSeenAt, calledAt, offered, writes, gated, lastingWhy }): ReportedTool => {
      const own = contracts.get(tool) ?? [];
      return {
        name: tool,
        firstSeenAt: firstSeenAt.toISOString(),
        lastCalledAt: calledAt?.toISOString() ?? null,
        runs: runs.get(tool) ?? 0,
        offered,
        writes,
        contract: own.some(({ rule }) => !rule.shadow) ? "written" : own.length > 0 ? "shadow" : "none",
        gated: writes && gated,
        notUndoable: lastingWhy,
      };
    });
    const namesOf = (fits: (tool: ReportedTool) => boolean): string[] => tools.filter(fits).map(({ name }) => name);
    // Runs from before an upgrade have no sighting, and count as calls all the same.
    const unused = seen.filter(({ tool, called }) => !called && !runs.has(tool)).map(({ tool }) => tool);
    return {
      agent,
      runs: of("verdict").reduce((sum, { name, runs }) => sum + (name === "pending" ? 0 : runs), 0),
      tools,
      neverCalled: tools.some(({ offered }) => offered) ? unused : null,
      withoutContract: namesOf(({ writes, contract }) => writes && contract !== "written"),
      unprotected: namesOf(({ writes, gated, notUndoable }) => writes && !gated && notUndoable !== null),
    };
  });
  return { days, from: since.toISOString(), agents };
}
