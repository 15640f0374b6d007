import { TriangleAlert } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { RowChange } from "../../model/change.js";
import { cellOf, changesColumn } from "../../model/finding-places.js";
import type { Finding } from "../../model/verdict.js";
import { plural } from "../lib/format.js";
import { Badge } from "../ui/badges.js";
import { RowName, Value } from "../ui/values.js";

export const KIND_NAMES: Record<Finding["kind"], string> = {
  wrong_value: "Wrong value",
  extra_effect: "Extra write",
  missing_effect: "Missing write",
};

/** A finding that is recorded, and does not fail its run. */
export const isMild = (finding: Finding): boolean =>
  Boolean(finding.shadow || finding.mended) || finding.severity === "warning";

const toneOf = (findings: Finding[]): "bad" | "warn" => (findings.every(isMild) ? "warn" : "bad");

/** One row before and after, with the cells that its findings name marked. */
export function ChangeDiff({
  change,
  findings,
  scope,
}: {
  change: RowChange;
  findings: Finding[];
  scope: string;
}): ReactNode {
  const [whole, setWhole] = useState(false);
  const { op, before, after } = change;
  const named = findings.flatMap(({ column }) => column ?? []);
  const columns = [...new Set([...Object.keys(after ?? {}), ...Object.keys(before ?? {}), ...named])];
  const shown = columns.filter((column) => whole || named.includes(column) || changesColumn(change, column));
  const expects = findings.some(({ column, expected }) => column !== null && expected !== undefined);
  const ofRow = findings.filter(({ column }) => column === null);
  return (
    <div className={`change ${ofRow.length > 0 ? toneOf(ofRow) : ""}`}>
      <header>
        <span className="op">{op}</span>
        <RowName table={change.table} rowKey={change.key} scope={scope} />
        {[...new Set(findings.map(({ kind }) => kind))].map((kind) => (
          <Badge key={kind} tone={toneOf(findings)}>
            {KIND_NAMES[kind]}
          </Badge>
        ))}
        {shown.length < columns.length && (
          <button type="button" className="link" onClick={() => setWhole(true)}>
            {plural(columns.length - shown.length, "unchanged column")}
          </button>
        )}
      </header>
      {shown.length > 0 && (
        <table className="diff">
          <thead>
            <tr>
              <th scope="col">Column</th>
              {op !== "insert" && <th scope="col">Before</th>}
              {op !== "delete" && <th scope="col">After</th>}
              {expects && <th scope="col">Expected</th>}
            </tr>
          </thead>
          <tbody>
            {shown.map((column) => {
              const marks = findings.filter((finding) => finding.column === column);
              const changed = op === "update" && changesColumn(change, column);
              const { expected, path } = marks.find((mark) => mark.expected !== undefined) ?? {};
              return (
                <tr key={column}>
                  <th scope="row">{column}</th>
                  {op !== "insert" && (
                    <td className={changed ? "old" : undefined}>
                      <Value value={cellOf(before, column)} />
                    </td>
                  )}
                  {op !== "delete" && (
                    <td className={marks.length > 0 ? `wrong ${toneOf(marks)}` : changed ? "new" : undefined}>
                      {marks.length > 0 && <TriangleAlert size={13} role="img" aria-label="Wrong value" />}
                      <Value value={cellOf(after, column)} />
                    </td>
                  )}
                  {expects && (
                    <td className="expected">
                      {expected !== undefined && (
                        <>
                          {path && <code>{path}: </code>}
                          <Value value={expected} />
                        </>
                      )}
                    </td>
                  )}
                </tr>
              );
            })}
          </tbody>
        </table>
      )}
    </div>
  );
}
