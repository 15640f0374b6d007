// What keeps the monitor from doing its job, above the figures that it would make misleading.
import type { ReactNode } from "react";
import type { Incident, ReceiverHealth } from "../../alerts/schemas.js";
import type { ChecksReply } from "../../learning/schemas.js";
import { apiUrl, useApi } from "../lib/api.js";
import { plural, sentence } from "../lib/format.js";
import { withQuery } from "../lib/location.js";
import { useSources } from "../monitor-notices.js";
import { Prose } from "../ui/prose.js";
import { Notice, Outdated } from "../ui/states.js";
import { When } from "../ui/values.js";
import { UnwatchedTables } from "./capture-health.js";

const REFRESH_MS = 10_000;
const CHECKS_REFRESH_MS = 60_000;
const MAX_LISTED = 5;
/** The page tells of these from what it sees itself, and sooner than their incidents open. */
const SEEN_DIRECTLY = ["judging-stalled", "capture-stalled", "table-unwatched"];

function Undelivered({ name, failure, undeliveredIncidents }: ReceiverHealth): ReactNode {
  if (!failure && undeliveredIncidents === 0) return null;
  return (
    <Notice tone="bad">
      {failure && (
        <>
          An alert to <b>{name}</b> {failure.givenUp ? "was given up on" : "is being tried again. It was due"}{" "}
          <When time={failure.at} />, and nothing has been delivered there since. <code>{failure.error}</code>{" "}
        </>
      )}
      {undeliveredIncidents > 0 && (
        <>
          <b>{name}</b> has not had the latest message about{" "}
          <a href={withQuery("/incidents", { undelivered: true })}>{plural(undeliveredIncidents, "open incident")}</a>.
        </>
      )}
    </Notice>
  );
}

export function OverviewNotices(): ReactNode {
  const incidents = useApi<{ items: Incident[] }>(apiUrl("/incidents", { state: "open" }), REFRESH_MS);
  const receivers = useApi<{ items: ReceiverHealth[] }>(apiUrl("/receivers"), REFRESH_MS);
  const sources = useSources().data?.items ?? [];
  const learned = useApi<ChecksReply>(apiUrl("/checks", { days: 1 }), CHECKS_REFRESH_MS).data?.learned ?? [];
  const changed = learned.filter(({ state, written, off }) => state === "changed" && !written && !off);
  const notices = incidents.data?.items.filter(({ kind, rule }) => kind === "notice" && !SEEN_DIRECTLY.includes(rule));
  const error = incidents.error ?? receivers.error;
  return (
    <>
      {error && <Outdated>It is not known whether alerts are getting through. {sentence(error.message)}</Outdated>}
      {receivers.data?.items.map((receiver) => (
        <Undelivered key={receiver.name} {...receiver} />
      ))}
      {notices?.map(({ id, message }) => (
        <Notice key={id} tone="warn">
          <Prose text={message ?? ""} /> <a href={`/incidents/${id}`}>Incident {id}</a>
        </Notice>
      ))}
      {sources
        .filter(({ canary, unwatched }) => !canary && unwatched?.length)
        .map((source) => (
          <Notice key={source.name} tone="warn">
            Writes to {plural(source.unwatched?.length ?? 0, "table")} of source <b>{source.name}</b> are not watched.
            <UnwatchedTables source={source} />
          </Notice>
        ))}
      {changed.slice(0, MAX_LISTED).map(({ id, agent, tool, change }) => (
        <Notice key={`${agent} ${tool}`} tone="info">
          The tool <a href={withQuery("/rules", { rule: id, agent })}>{tool}</a> of {agent} is being learned again.{" "}
          {change} Check that this was meant.
        </Notice>
      ))}
    </>
  );
}
