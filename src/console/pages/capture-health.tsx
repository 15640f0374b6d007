import { DatabaseZap } from "lucide-react";
import type { ReactNode } from "react";
import type { SourceHealth } from "../../capture/health.js";
import { troubleOf } from "../../capture/trouble.js";
import { bytes, duration, plural } from "../lib/format.js";
import { useSources } from "../monitor-notices.js";
import { Badge, type Tone } from "../ui/badges.js";
import { Card, Table } from "../ui/page.js";
import { Prose } from "../ui/prose.js";
import { Empty, Loaded } from "../ui/states.js";
import { When } from "../ui/values.js";

const MAX_EXPLAINED = 5;

const STATES: Record<SourceHealth["state"], [Tone, string]> = {
  capturing: ["good", "Capturing"],
  behind: ["warn", "Behind"],
  starting: ["info", "Starting"],
  stopped: ["bad", "Not capturing"],
  no_answer: ["bad", "No answer"],
};

function badgeOf({ state, watchedTables, unwatched = [] }: SourceHealth): [Tone, string] {
  if (state !== "capturing") return STATES[state];
  if (watchedTables === 0) return ["warn", "No table is watched"];
  return unwatched.length > 0 ? ["warn", `Capturing all but ${plural(unwatched.length, "table")}`] : STATES[state];
}

/** Each table whose writes are not seen, with the cause and the fix. */
export function UnwatchedTables({ source: { unwatchedTables = [] } }: { source: SourceHealth }): ReactNode {
  if (unwatchedTables.length === 0) return null;
  const rest = unwatchedTables.slice(MAX_EXPLAINED).map(({ table }) => table);
  return (
    <ul>
      {unwatchedTables.slice(0, MAX_EXPLAINED).map(({ table, problem }) => (
        <li key={table}>
          <Prose text={`Table ${problem}`} />
        </li>
      ))}
      {rest.length > 0 && <li>Also {rest.join(", ")}.</li>}
    </ul>
  );
}

function SourceRow({ source, outdated }: { source: SourceHealth; outdated: boolean }): ReactNode {
  const { name, mode, canary, embedded, lagMs, retainedWalBytes, lastGap } = source;
  const [tone, label] = outdated ? (["plain", "Not known"] as const) : badgeOf(source);
  const trouble = troubleOf(source);
  return (
    <tr>
      <td>
        <b>{name}</b> {canary && <Badge>canary</Badge>}
      </td>
      <td>
        {mode === "wal" ? "WAL" : "Triggers"}
        {embedded && ", in this process"}
      </td>
      <td className="prose">
        <Badge tone={tone}>{label}</Badge> {trouble && <Prose text={trouble} />}
        <UnwatchedTables source={source} />
      </td>
      <td>
        {lastGap ? (
          <>
            {lastGap.toMs > Date.now() ? "since " : "ended "}
            <When time={lastGap.toMs > Date.now() ? lastGap.fromMs : lastGap.toMs} />
            <br />
            <small>{lastGap.reason}</small>
          </>
        ) : (
          <span className="muted">none</span>
        )}
      </td>
      <td className="number">{outdated || lagMs === undefined ? "–" : duration(lagMs)}</td>
      <td className="number">{outdated || retainedWalBytes === undefined ? "–" : bytes(retainedWalBytes)}</td>
    </tr>
  );
}

export function CaptureHealth(): ReactNode {
  const sources = useSources();
  return (
    <Card title="Capture health">
      <Loaded source={sources}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={DatabaseZap} title="No database is watched">
              Without one, a missing write cannot be seen. <a href="/start">See the next step</a>
            </Empty>
          ) : (
            <Table headings={["Source", "By", "State", "Last gap", ">Lag", ">Retained WAL"]}>
              {items.map((source) => (
                <SourceRow key={source.name} source={source} outdated={sources.error !== undefined} />
              ))}
            </Table>
          )
        }
      </Loaded>
    </Card>
  );
}
