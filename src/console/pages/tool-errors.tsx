// The overview's card on what agents did after an error or a block.
import type { ReactNode } from "react";
import type { Overview } from "../../server/routes/overview.js";
import { count, percent } from "../lib/format.js";
import { withQuery } from "../lib/location.js";
import { Card, Table } from "../ui/page.js";

export function ToolErrors({ overview: { recovery, fromMs } }: { overview: Overview }): ReactNode {
  if (recovery.length === 0) return null;
  const from = new Date(fromMs).toISOString();
  return (
    <Card
      title="Recovery, by tool"
      aside="Recoverable errors that a success of the same tool followed, in the same run"
    >
      <Table
        headings={["Tool", ">Recovery rate", ">Recoverable errors", ">Not recovered", ">Blocked", ">Would be blocked"]}
      >
        {recovery.map(({ tool, rate, recoverable, recovered, blocked, wouldBlock }) => (
          <tr key={tool}>
            <td className="fill">{tool}</td>
            <td className="number">{percent(rate)}</td>
            <td className="number">{count(recoverable)}</td>
            {Object.entries({ unrecovered: recoverable - recovered, blocked, would_block: wouldBlock }).map(
              ([calls, number]) => (
                <td key={calls} className="number">
                  {number > 0 ? (
                    <a href={withQuery("/runs", { view: "all", from, tool, calls })}>{count(number)}</a>
                  ) : (
                    <span className="muted">0</span>
                  )}
                </td>
              ),
            )}
          </tr>
        ))}
      </Table>
    </Card>
  );
}
