import { type ReactNode, useState } from "react";
import type { Finding } from "../../model/verdict.js";
import { keyText, plural } from "../lib/format.js";
import { withQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { LongText, RowName, Value } from "../ui/values.js";
import { isMild, KIND_NAMES } from "./change.js";
import { DueCells } from "./due.js";

const FIRST_SHOWN = 4;

/** The rules page is production's. A canary run has rules of its own, so there a rule leads to the runs that broke it. */
const rulePath = (rule: string, scope: string): string =>
  scope === "production" ? withQuery("/rules", { rule }) : withQuery("/runs", { view: "all", scope, rule });

function FindingItem({ finding, scope }: { finding: Finding; scope: string }): ReactNode {
  const { table, column, path, count = 1, moreKeys = [], expected, actual, runbook } = finding;
  const level = /^(stock|learned)\./.exec(finding.rule)?.[1];
  const tone = isMild(finding) ? "warn" : "bad";
  return (
    <li className="finding">
      <div className="cluster">
        <Badge tone={tone}>{KIND_NAMES[finding.kind]}</Badge>
        {finding.severity !== "error" && <Badge>{level ? `${level} check` : finding.severity}</Badge>}
        {finding.shadow && <Badge>rule on trial</Badge>}
        {finding.mended && <Badge tone="good">put right in this run</Badge>}
        {table && <RowName table={table} rowKey={finding.key} scope={scope} />}
      </div>
      <p>
        <LongText text={finding.message} />
      </p>
      {column !== null && expected !== undefined && actual !== undefined && (
        <div className="contrast">
          <code className="muted">{path ?? column}</code> is
          <span className={`chip ${tone}`}>
            <Value value={actual} />
          </span>
          {level ? "where the check expects" : "and should be"}
          <span className="chip good">
            <Value value={expected} />
          </span>
        </div>
      )}
      <DueCells finding={finding} />
      {count > 1 && (
        <p className="muted">
          It stands for {plural(count, "finding")} like it.{" "}
          {moreKeys.length > 0 && <LongText text={`Other rows: ${moreKeys.map(keyText).join("; ")}`} />}
        </p>
      )}
      <small className="cluster">
        <a href={rulePath(finding.rule, scope)}>{finding.rule}</a>
        {runbook && /^https?:\/\//i.test(runbook) && (
          <a href={runbook} target="_blank" rel="noreferrer">
            Runbook ↗
          </a>
        )}
      </small>
    </li>
  );
}

/** Those that fail the run come first. */
export function FindingList({ findings, scope }: { findings: Finding[]; scope: string }): ReactNode {
  const [whole, setWhole] = useState(false);
  const sorted = [...findings.entries()].sort(([, a], [, b]) => Number(isMild(a)) - Number(isMild(b)));
  const shown = whole ? sorted : sorted.slice(0, FIRST_SHOWN);
  return (
    <>
      <ul className="list">
        {shown.map(([place, finding]) => (
          <FindingItem key={place} finding={finding} scope={scope} />
        ))}
      </ul>
      {shown.length < sorted.length && (
        <button type="button" className="more" onClick={() => setWhole(true)}>
          Show {plural(sorted.length - shown.length, "more finding")}
        </button>
      )}
    </>
  );
}
