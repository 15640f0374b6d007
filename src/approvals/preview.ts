// Redacts a dry run as all evidence is redacted, before it is stored or shown.
import { canonicalJson, type Row } from "../lib/json.js";
import type { RowChange } from "../model/change.js";
import { changesColumn } from "../model/finding-places.js";
import type { ApprovalRequest } from "../model/gate.js";
import type { Span } from "../model/span.js";
import { Echoes, escapePattern } from "../redaction/echoes.js";
import type { ApprovalsContext } from "./context.js";
import type { Preview } from "./schemas.js";

type Context = Pick<ApprovalsContext, "redactor" | "redact" | "rules">;

export function previewOf(context: Context, request: ApprovalRequest): Preview {
  const { redactor } = context;
  const { traceId, spanId, tool, args } = request;
  const secrets = new Echoes(() => "(redacted)");
  const hiddenColumns = new Set<string>();

  function redacted(change: RowChange, row: Row): Row {
    const kept = redactor.row(change.table, row);
    for (const [column, value] of kept === row ? [] : Object.entries(row)) {
      const isDropped = !Object.hasOwn(kept, column);
      if (isDropped || canonicalJson(kept[column]) !== canonicalJson(value)) secrets.remember(value, column);
      // The approver consents to this write too, so is told that there is one.
      if (isDropped && changesColumn(change, column)) hiddenColumns.add(`${change.table}.${column}`);
    }
    return kept;
  }
  const changes = request.changes.map((change) => ({
    ...change,
    key: redacted(change, change.key),
    before: change.before && redacted(change, change.before),
    after: change.after && redacted(change, change.after),
  }));

  // A reason may repeat the arguments as a call's error does, so it is redacted as one.
  const asCall = (error?: string): Span["call"] =>
    redactor.span({ traceId, spanId, startMs: 0, endMs: 0, call: { tool, args, ok: false, error } }).call;
  const reasons = request.reasons.map(({ rule, message }) => ({
    rule,
    message: readsSecret(context, rule)
      ? `${rule} asks for approval. Its reason may quote a redacted value.`
      : secrets.inText(asCall(message)?.error ?? ""),
  }));
  return { args: asCall()?.args, reasons, changes, hiddenColumns: [...hiddenColumns] };
}

/** A rule may quote a row that it looked up, whose values are not at hand to be searched for. */
function readsSecret({ redact, rules }: Context, rule: string): boolean {
  const columns = [redact.dropColumns, redact.hashColumns].flatMap((byTable) => Object.values(byTable).flat());
  const text = rules.current.summaries.find(({ id }) => id === rule)?.text ?? "";
  return columns.some((column) => new RegExp(`[."']${escapePattern(column)}\\b`).test(text));
}
