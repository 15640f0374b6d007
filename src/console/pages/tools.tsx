import { Wrench } from "lucide-react";
import type { ReactNode } from "react";
import type { AgentTools, ReportedTool, ToolReport } from "../../learning/tool-report.js";
import { apiUrl, useApi } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { Segments } from "../ui/controls.js";
import { Card, Page, Table } from "../ui/page.js";
import { RunsLink } from "../ui/runs-link.js";
import { Empty, Loaded } from "../ui/states.js";
import { When } from "../ui/values.js";

const REFRESH_MS = 60_000;
const PERIODS = Object.entries({ 7: "7 days", 30: "30 days", 90: "90 days" });

function writingOf({ writes, gated, notUndoable, contract, runs }: ReportedTool): string {
  if (!writes) return runs > 0 ? "No write seen" : "";
  const checked = { written: "Has a contract", shadow: "Contract on trial", none: "No contract" }[contract];
  return `${checked} · ${gated ? "gated" : "not gated"} · ${notUndoable ? `not undoable (${notUndoable})` : "undoable"}`;
}

function Agent({ report, from }: { report: AgentTools; from: string }): ReactNode {
  const { agent, runs, tools, neverCalled, withoutContract, unprotected } = report;
  const filter = { verdict: "judged", agent, from };
  const remarks = [
    { names: unprotected, tone: "bad", text: "Neither gated nor undoable" },
    { names: withoutContract, tone: "warn", text: "No contract" },
    { names: neverCalled ?? [], tone: "plain", text: "Never called" },
  ] as const;
  const rankOf = ({ name }: ReportedTool): number =>
    [...remarks.map(({ names }) => names.includes(name)), true].indexOf(true);
  return (
    <Card
      title={<bdi>{agent}</bdi>}
      aside={
        <span>
          {plural(tools.length, "tool")} · <RunsLink runs={runs} filter={filter} noun="run" />
        </span>
      }
    >
      {!neverCalled && (
        <p className="pad muted">No span lists the tools on offer, so those that were never called are not known.</p>
      )}
      <Table headings={["Tool", "To look at", "Writes", ">Runs", ">Last called"]}>
        {[...tools]
          .sort((a, b) => rankOf(a) - rankOf(b))
          .map((tool) => (
            <tr key={tool.name}>
              <td className="mono nowrap">{tool.name}</td>
              <td>
                <div className="cluster">
                  {remarks
                    .filter(({ names }) => names.includes(tool.name))
                    .map(({ tone, text }) => (
                      <Badge key={text} tone={tone}>
                        {text}
                      </Badge>
                    ))}
                </div>
              </td>
              <td className="prose muted">{writingOf(tool)}</td>
              <td className="number">
                <RunsLink runs={tool.runs} filter={{ ...filter, called: tool.name }} />
              </td>
              <td className="number">
                <When time={tool.lastCalledAt} />
              </td>
            </tr>
          ))}
      </Table>
    </Card>
  );
}

export function ToolsPage(): ReactNode {
  const [{ days = "30" }, setQuery] = useQuery();
  const report = useApi<ToolReport>(apiUrl("/tool-report", { days }), REFRESH_MS);
  return (
    <Page
      title="Tools"
      lead="What each agent could do without, and where its writes have no safety net. A tool is undoable if SQL could be drafted to put back every write that it made."
      actions={<Segments label="Period" value={days} options={PERIODS} onChange={(to) => setQuery({ days: to })} />}
    >
      <Loaded source={report}>
        {({ agents, from }) =>
          agents.length > 0 ? (
            agents.map((one) => <Agent key={one.agent} report={one} from={from} />)
          ) : (
            <Card>
              <Empty icon={Wrench} title="No tool was seen in this time">
                A tool is listed once a run that offered or called it has been judged.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
