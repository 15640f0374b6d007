// The texts behind a verdict: its rules, the rows that they read, and the SQL that would undo the run.
import { type ReactNode, useState } from "react";
import type { RunDetail } from "../../runs/replies.js";
import type { UndoReply } from "../../server/routes/reviews.js";
import type { RuleText } from "../../server/routes/rules.js";
import { apiUrl, runUrl, useApi } from "../lib/api.js";
import { keyText, plural } from "../lib/format.js";
import { CopyButton, Segments } from "../ui/controls.js";
import { Card } from "../ui/page.js";
import { Loaded, Notice } from "../ui/states.js";
import { Fields, TextPane } from "../ui/values.js";
import { usePager } from "./pager.js";

const LOOKUPS_PER_PAGE = 25;
const ROWS_PER_PAGE = 20;

export function RuleSource({ rule }: { rule: RuleText }): ReactNode {
  return (
    <figure className="source">
      <figcaption>
        <b>{rule.id}</b> <span className="muted">{rule.line > 0 ? `${rule.file}:${rule.line}` : rule.file}</span>
      </figcaption>
      <pre>{rule.text}</pre>
    </figure>
  );
}

export function RulesOfRun({ run, version }: { run: RunDetail; version: string }): ReactNode {
  const rules = useApi<{ items: RuleText[] }>(apiUrl(`/rule-versions/${encodeURIComponent(version)}`));
  const named = new Set(run.findings.map(({ rule }) => rule));
  const items = rules.data?.items.filter(({ id }) => named.has(id));
  if (items?.length === 0) return null;
  return (
    <Card title={named.size === 1 ? "The rule" : "The rules"} aside={`as written in version ${version.slice(0, 12)}`}>
      <Loaded source={rules}>
        {() => (
          <div className="stack pad">
            {items?.map((rule) => (
              <RuleSource key={rule.id} rule={rule} />
            ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

function LookupItem({
  lookup: { table, where, at, rows, error },
}: {
  lookup: RunDetail["lookups"][number];
}): ReactNode {
  const [shown, pager] = usePager(rows ?? [], ROWS_PER_PAGE, "row");
  return (
    <li>
      <details className="lookup">
        <summary>
          <code>
            <b>{table}</b> {keyText(where)}
          </code>{" "}
          <small>
            {rows ? plural(rows.length, "row") : "not known"} at the run's {at}
          </small>
        </summary>
        {error && <Notice tone="warn">{error}</Notice>}
        {pager}
        {shown.map(([place, row]) => (
          <Fields key={place} value={row} />
        ))}
      </details>
    </li>
  );
}

export function Lookups({ lookups }: { lookups: RunDetail["lookups"] }): ReactNode {
  const [shown, pager] = usePager(lookups, LOOKUPS_PER_PAGE, "lookup");
  return (
    <Card title="Rows that the rules looked up">
      {pager}
      <ul className="list">
        {shown.map(([place, lookup]) => (
          <LookupItem key={place} lookup={lookup} />
        ))}
      </ul>
    </Card>
  );
}

export function Undo({ run }: { run: RunDetail }): ReactNode {
  const [rows, setRows] = useState("all");
  const undo = useApi<UndoReply>(runUrl(run.id, "/undo", { scope: run.scope, rows }));
  const options = Object.entries({ all: "All its writes", findings: "Only the wrong rows" });
  return (
    <Card
      title="SQL to undo this run"
      aside={
        <>
          <Segments label="Rows to undo" value={rows} options={options} onChange={setRows} />
          {undo.data && <CopyButton text={undo.data.sql} label="Copy the SQL" />}
        </>
      }
    >
      <Loaded source={undo}>
        {({ sql }) => (
          <div className="stack pad">
            <p className="muted">Writewatch never runs this. Read it, then run it yourself.</p>
            <TextPane className="undo">{sql}</TextPane>
          </div>
        )}
      </Loaded>
    </Card>
  );
}
