import { DatabaseZap } from "lucide-react";
import type { ReactNode } from "react";
import type { SourceStatus } from "../../server/routes/sources.js";
import { apiUrl, useApi } from "../lib/api.js";
import { bytes, duration, plural, sentence } from "../lib/format.js";
import { Badge } from "../ui/badges.js";
import { Card, Table } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { When } from "../ui/values.js";

const REFRESH_MS = 10_000;

function SourceRow(source: SourceStatus): ReactNode {
  const { name, mode, canary, problem, unwatchedTables = [], lagMs, retainedWalBytes, lastGap } = source;
  return (
    <tr>
      <td>
        <b>{name}</b> {canary && <Badge>canary</Badge>}
      </td>
      <td>{mode === "wal" ? "WAL" : "Triggers"}</td>
      <td>
        {!problem && unwatchedTables.length > 0 ? (
          <Badge tone="warn">Capturing all but {plural(unwatchedTables.length, "table")}</Badge>
        ) : (
          <Badge tone={problem ? "bad" : "good"}>{problem ? "Not capturing" : "Capturing"}</Badge>
        )}{" "}
        {problem && sentence(problem)}
      </td>
      <td title={lastGap?.reason}>
        {lastGap ? (
          <>
            ended <When time={lastGap.toMs} />
          </>
        ) : (
          <span className="muted">none</span>
        )}
      </td>
      <td className="number">{lagMs === undefined ? "–" : duration(lagMs)}</td>
      <td className="number">{retainedWalBytes === undefined ? "–" : bytes(retainedWalBytes)}</td>
    </tr>
  );
}

export function CaptureHealth(): ReactNode {
  const sources = useApi<{ items: SourceStatus[] }>(apiUrl("/sources"), REFRESH_MS);
  return (
    <Card title="Capture health">
      <Loaded source={sources}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={DatabaseZap} title="No database is watched">
              Without one, a missing write cannot be seen. Start with <code>writewatch setup</code>.
            </Empty>
          ) : (
            <Table headings={["Source", "By", "State", "Last gap", ">Lag", ">Retained WAL"]}>
              {items.map((source) => (
                <SourceRow key={source.name} {...source} />
              ))}
            </Table>
          )
        }
      </Loaded>
    </Card>
  );
}
