import type { ReactNode } from "react";
import type { Row } from "../../lib/json.js";
import type { Finding } from "../../model/verdict.js";
import { isRecord } from "../lib/format.js";
import { Value } from "../ui/values.js";

function dueOf({ kind, column, path, expected, actual }: Finding): Row {
  if (kind !== "missing_effect" || expected === undefined) return {};
  if (column === null) return isRecord(expected) ? expected : {};
  return actual === undefined ? { [path ?? column]: expected } : {};
}

/** The cells of a missing write, each with the value that it should have been given. */
export function DueCells({ finding }: { finding: Finding }): ReactNode {
  const cells = Object.entries(dueOf(finding));
  if (cells.length === 0) return null;
  return (
    <table className="diff">
      <thead>
        <tr>
          <th scope="col">Column</th>
          <th scope="col">Was due</th>
        </tr>
      </thead>
      <tbody>
        {cells.map(([column, value]) => (
          <tr key={column}>
            <th scope="row">{column}</th>
            <td className="expected">
              <Value value={value} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
