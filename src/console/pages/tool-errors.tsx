// The overview's card on what agents did after an error or a block.
import type { ReactNode } from "react";
import type { Overview } from "../../server/routes/overview.js";
import { count, percent } from "../lib/format.js";
import { Card, Table } from "../ui/page.js";
import { RunsLink } from "../ui/runs-link.js";
import { during } from "./overview-filters.js";

export function ToolErrors({ overview }: { overview: Overview }): ReactNode {
  const { recovery, omitted } = overview;
  if (recovery.length === 0) return null;
  const cut =
    omitted.recovery > 0 ? `. The worst ${recovery.length} of ${count(recovery.length + omitted.recovery)}` : "";
  return (
    <Card
      title="Recovery, by tool"
      aside={`Recoverable errors that a success of the same tool followed, in the same run${cut}`}
    >
      <Table
        headings={["Tool", ">Recovery rate", ">Recoverable errors", ">Not recovered", ">Blocked", ">Would be blocked"]}
      >
        {recovery.map(({ tool, rate, recoverable, recovered, blocked, wouldBlock, runs }) => {
          const cell = (calls: keyof typeof runs, number: number): ReactNode => (
            <td className="number">
              {number !== runs[calls] && `${count(number)} in `}
              <RunsLink
                runs={runs[calls]}
                filter={{ tool, calls, ...during(overview) }}
                noun={number === runs[calls] ? undefined : "run"}
              />
            </td>
          );
          return (
            <tr key={tool}>
              <td className="fill">{tool}</td>
              <td className="number">{percent(rate)}</td>
              {cell("recoverable", recoverable)}
              {cell("unrecovered", recoverable - recovered)}
              {cell("blocked", blocked)}
              {cell("would_block", wouldBlock)}
            </tr>
          );
        })}
      </Table>
    </Card>
  );
}
