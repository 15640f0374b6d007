import { hash } from "node:crypto";
import type { MarkedChange } from "../evidence/changes.js";
import { canonicalJson } from "../lib/json.js";
import { SNAPSHOTS } from "../model/change.js";
import type { Snapshot } from "../model/requests.js";
import type { Redactor } from "../redaction/redact.js";
import { hex } from "./names.js";

/** The same snapshot always gives the same position, so posting it again changes nothing. */
export function changeOfSnapshot(snapshot: Snapshot, redactor: Redactor): MarkedChange {
  const { traceId, spanId, table, takenAtMs } = snapshot;
  const key = redactor.row(table, snapshot.key);
  const before = snapshot.before && redactor.row(table, snapshot.before);
  const after = snapshot.after && redactor.row(table, snapshot.after);
  const digest = hash("sha256", canonicalJson([spanId, table, key, before, after])).slice(0, 24);
  return {
    source: SNAPSHOTS,
    position: `${hex(takenAtMs, 14)}:${digest}`,
    committedAtMs: takenAtMs,
    table,
    op: !before && after ? "insert" : before && !after ? "delete" : "update",
    key,
    before,
    after,
    marker: { traceId, spanId, via: "snapshot" },
  };
}
