// The work of `writewatch tools`.
import { plural, printable } from "../engine/judge/wording.js";
import type { AgentTools, ReportedTool, ToolReport } from "../learning/tool-report.js";
import { apiClient } from "../lib/api-client.js";
import { monitorUrl } from "../node/load-settings.js";
import type { SettingFlags } from "../node/overrides.js";

export type ToolsFlags = SettingFlags & { url?: string; agent?: string; days: string; format: string };

export async function toolsCommand(flags: ToolsFlags): Promise<void> {
  const { agent, days } = flags;
  const query = new URLSearchParams({ days, ...(agent !== undefined && { agent }) });
  const report = await apiClient(flags.url ?? monitorUrl(flags)).get<ToolReport>(`/api/v1/tool-report?${query}`);
  if (flags.format === "json") return console.log(JSON.stringify(report));
  const period = `in the last ${plural(report.days, "day")}`;
  if (report.agents.length === 0) return console.log(`No tool${agent ? ` of ${agent}` : ""} was seen ${period}.`);
  console.log(report.agents.map((one) => linesOf(one, period).map(printable).join("\n")).join("\n\n"));
}

function linesOf(
  { agent, runs, tools, neverCalled, withoutContract, unprotected }: AgentTools,
  period: string,
): string[] {
  function section(title: string, names: string[], note: (tool: ReportedTool) => string): string[] {
    const listed = tools.filter(({ name }) => names.includes(name));
    const width = Math.max(...names.map(({ length }) => length));
    return [
      `  ${title}:${listed.length === 0 ? " none" : ""}`,
      ...listed.map((tool) => `    ${tool.name.padEnd(width)}  ${note(tool)}`),
    ];
  }
  const dayOf = (time: string): string => time.slice(0, 10);
  return [
    `${agent}: ${plural(tools.length, "tool")} and ${plural(runs, "run")} ${period}`,
    ...(neverCalled
      ? section("Offered and never called", neverCalled, ({ lastCalledAt, firstSeenAt }) =>
          lastCalledAt ? `last called on ${dayOf(lastCalledAt)}` : `offered since ${dayOf(firstSeenAt)}`,
        )
      : ["  Offered and never called: not known, since no span lists the tools on offer"]),
    ...section(
      "Writing, with no contract",
      withoutContract,
      (tool) =>
        `called in ${plural(tool.runs, "run")}${tool.contract === "shadow" ? ", with a contract on trial" : ""}`,
    ),
    ...section("Writing, and neither gated nor undoable", unprotected, ({ notUndoable }) => notUndoable ?? ""),
  ];
}
