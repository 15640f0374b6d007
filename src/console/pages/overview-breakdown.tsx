import type { ReactNode } from "react";
import type { Overview } from "../../server/routes/overview.js";
import { count, percent, sum } from "../lib/format.js";
import { useQuery } from "../lib/location.js";
import { Sparkline } from "../ui/chart.js";
import { Card, Table } from "../ui/page.js";
import { RunsLink } from "../ui/runs-link.js";
import { during, type Group, judgedOf, silentOf } from "./overview-filters.js";

const NONE = { agent: "No agent was seen.", tool: "No tool was called.", rule: "No rule found a silent fail." };

export function Breakdown({ group, overview }: { group: Group; overview: Overview }): ReactNode {
  const [query, setQuery] = useQuery();
  const all = overview[`${group}s`];
  const omitted = overview.omitted[`${group}s`];
  const period = during(overview);
  return (
    <Card title={`By ${group}`} aside={omitted > 0 && `The worst ${all.length} of ${count(all.length + omitted)}`}>
      {all.length === 0 && <p className="pad muted">{NONE[group]}</p>}
      {all.length > 0 && (
        <div className="breakdown">
          <Table headings={["Name", "_Trend", ">Silent", ">Rate"]}>
            {all.map(({ name, runs, silent }) => {
              const chosen = query.by === group && query.name === name;
              return (
                <tr key={name} className={chosen ? "chosen" : undefined}>
                  <td className="fill">
                    <button
                      type="button"
                      className="link plain clip"
                      title={`Chart ${name}`}
                      aria-pressed={chosen}
                      onClick={() => setQuery(chosen ? { by: null, name: null } : { by: group, name })}
                    >
                      {name}
                    </button>
                  </td>
                  <td>
                    <Sparkline values={silent} />
                  </td>
                  <td className="number">
                    <RunsLink runs={sum(silent)} filter={{ ...silentOf(group, name), ...period }} />
                    <br />
                    <small>
                      of <RunsLink runs={sum(runs)} filter={{ ...judgedOf(group, name), ...period }} />
                    </small>
                  </td>
                  <td className="number">{percent(sum(silent) / sum(runs))}</td>
                </tr>
              );
            })}
          </Table>
        </div>
      )}
    </Card>
  );
}
