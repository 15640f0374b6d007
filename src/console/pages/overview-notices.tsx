// What keeps the monitor from doing its job, above the figures that it would make misleading.
import type { ReactNode } from "react";
import type { Incident, Refusal } from "../../alerts/schemas.js";
import type { ChecksReply } from "../../learning/schemas.js";
import type { PipelineReply } from "../../server/routes/pipeline.js";
import type { SourceStatus } from "../../server/routes/sources.js";
import { apiUrl, useApi } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { withQuery } from "../lib/location.js";
import { Notice } from "../ui/states.js";
import { When } from "../ui/values.js";

const REFRESH_MS = 10_000;
const CHECKS_REFRESH_MS = 60_000;
const MAX_LISTED = 5;

function Unwatched({ source: { name, unwatchedTables = [] } }: { source: SourceStatus }): ReactNode {
  if (unwatchedTables.length === 0) return null;
  const rest = unwatchedTables.slice(MAX_LISTED).map(({ table }) => table);
  return (
    <Notice tone="warn">
      Writes to {plural(unwatchedTables.length, "table")} of source <b>{name}</b> are not watched.
      <ul>
        {unwatchedTables.slice(0, MAX_LISTED).map(({ table, problem }) => (
          <li key={table}>{problem}</li>
        ))}
      </ul>
      {rest.length > 0 && `Also ${rest.join(", ")}.`}
    </Notice>
  );
}

export function OverviewNotices(): ReactNode {
  const open = useApi<{ items: Incident[] }>(apiUrl("/incidents", { state: "open" }), REFRESH_MS).data?.items ?? [];
  const stall = useApi<PipelineReply>(apiUrl("/pipeline"), REFRESH_MS).data?.stall;
  const sources = useApi<{ items: SourceStatus[] }>(apiUrl("/sources"), REFRESH_MS).data?.items;
  const refusals = useApi<{ items: Refusal[] }>(apiUrl("/refused-alerts"), REFRESH_MS).data?.items;
  const learned = useApi<ChecksReply>(apiUrl("/checks", { days: 1 }), CHECKS_REFRESH_MS).data?.learned ?? [];
  const changed = learned.filter(({ state, written, off }) => state === "changed" && !written && !off);
  const notices = open.filter(({ kind }) => kind === "notice");
  const isRaised = (name: string): boolean => notices.some(({ rule }) => rule === name);
  return (
    <>
      {stall && !isRaised("judging-stalled") && <Notice tone="warn">{stall}</Notice>}
      {notices.map(({ id, message }) => (
        <Notice key={id} tone="warn">
          {message} <a href={`/incidents/${id}`}>Incident {id}</a>
        </Notice>
      ))}
      {changed.slice(0, MAX_LISTED).map(({ id, agent, tool, change }) => (
        <Notice key={`${agent} ${tool}`} tone="info">
          The tool <a href={withQuery("/rules", { rule: id, agent })}>{tool}</a> of {agent} is being learned again.{" "}
          {change} Check that this was meant.
        </Notice>
      ))}
      {refusals?.map(({ receiver, at, error }) => (
        <Notice key={receiver} tone="bad">
          An alert to <b>{receiver}</b> was given up on <When time={at} />, and it has taken none since.{" "}
          {error && <code>{error}</code>}
        </Notice>
      ))}
      {!isRaised("table-unwatched") &&
        sources?.map((source) => !source.canary && <Unwatched key={source.name} source={source} />)}
    </>
  );
}
