/** SQL for a timestamp as the API writes it. */
export function isoTime(column: string): string {
  return `to_char(${column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
}

/** The columns of an `Incident`, from `incidents i`. */
export const INCIDENT_COLUMNS = `i.id, i.kind, i.agent, i.rule, i.severity,
  CASE WHEN i.resolved_at IS NULL THEN 'open' ELSE 'resolved' END AS state, i.message, i.link,
  i.run_count AS "runCount", i.open_run_count AS "openRunCount", ${isoTime("i.opened_at")} AS "openedAt",
  ${isoTime("i.last_failed_at")} AS "lastFailedAt", ${isoTime("i.resolved_at")} AS "resolvedAt", i.resolution`;
