import { Download, ScrollText, ShieldCheck } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { AuditKind, AuditStatus, EntryDetail, ListedEntry, VerifyReport } from "../../audit/schemas.js";
import { apiUrl, download, send, useAction, useApi, useCan, usePages } from "../lib/api.js";
import { count } from "../lib/format.js";
import { runPath, useQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { asOptions, Dialog, Filter, FormDialog } from "../ui/controls.js";
import { Card, Page, Table } from "../ui/page.js";
import { Empty, Failure, Loaded, Notice, Paged } from "../ui/states.js";
import { LongText, When } from "../ui/values.js";

const KINDS: AuditKind[] = [
  "verdict",
  "review",
  "approval",
  "verify",
  "merge",
  "silence",
  "rules",
  "check",
  "approval",
  "token",
  "expiry",
  "erasure",
  "export",
];

function ExportDialog({ onClose }: { onClose(): void }): ReactNode {
  const today = new Date().toISOString().slice(0, 10);
  return (
    <FormDialog
      title="Export the audit trail"
      submit="Export"
      onClose={onClose}
      onSubmit={(fields) =>
        download(apiUrl("/audit/export", fields), `audit-${fields.from}-${fields.to}.${fields.format}`)
      }
    >
      <p>Days are in UTC. The export is itself recorded, with your name.</p>
      <label>
        From <input name="from" type="date" required defaultValue={today} />
      </label>
      <label>
        Through <input name="to" type="date" required defaultValue={today} />
      </label>
      <label>
        Format
        <select name="format">
          <option value="jsonl">JSON lines: signed, and verifies offline</option>
          <option value="csv">CSV: for a spreadsheet</option>
        </select>
      </label>
    </FormDialog>
  );
}

function EntryDialog({ id, onClose }: { id: string; onClose(): void }): ReactNode {
  const entry = useApi<EntryDetail>(apiUrl(`/audit/entries/${encodeURIComponent(id)}`));
  return (
    <Dialog title={`Entry ${id}`} onClose={onClose}>
      <form method="dialog" className="form">
        <Loaded source={entry}>
          {({ payload, payloadState }) => (
            <pre>
              <LongText
                limit={20_000}
                text={payloadState === "kept" ? JSON.stringify(payload, null, 2) : `Its payload is ${payloadState}.`}
              />
            </pre>
          )}
        </Loaded>
        <footer>
          <button type="submit">Close</button>
        </footer>
      </form>
    </Dialog>
  );
}

function Report({ report: { flaw, sealed, unsealed } }: { report: VerifyReport }): ReactNode {
  if (flaw) return <Failure error={flaw.message} />;
  return (
    <Notice tone="info">
      The chain holds: {count(sealed)} sealed, {count(unsealed)} waiting for a seal. To rule out a cut tail, run{" "}
      <code>writewatch audit verify</code> with a checkpoint kept elsewhere.
    </Notice>
  );
}

export function AuditPage(): ReactNode {
  const [{ kind, run, entry }, setQuery] = useQuery();
  const pages = usePages<ListedEntry>(apiUrl("/audit/entries", { kind, run }));
  const checkpoint = useApi<AuditStatus>(apiUrl("/audit/status"), 10_000).data?.checkpoint;
  const [exporting, setExporting] = useState(false);
  const [report, setReport] = useState<VerifyReport>();
  const action = useAction();
  const verify = (): Promise<void> => send<VerifyReport>("POST", apiUrl("/audit/verify"), {}).then(setReport);
  return (
    <Page
      title="Audit trail"
      lead={
        <>
          Every verdict, review, silence and export, chained and signed.{" "}
          {checkpoint && (
            <>
              Last checkpoint <When time={checkpoint.at} />.
            </>
          )}
        </>
      }
      actions={
        useCan().review && (
          <>
            <button type="button" disabled={action.busy} onClick={() => action.run(verify)}>
              <ShieldCheck size={14} /> {action.busy ? "Verifying…" : "Verify"}
            </button>
            <button type="button" onClick={() => setExporting(true)}>
              <Download size={14} /> Export
            </button>
          </>
        )
      }
    >
      <Failure error={action.error} />
      {report && <Report report={report} />}
      <search className="cluster">
        <Filter
          label="kind"
          value={kind ?? ""}
          options={asOptions(KINDS)}
          onChange={(value) => setQuery({ kind: value })}
        />
        {run && (
          <button type="button" className="set" title="Remove this filter" onClick={() => setQuery({ run: null })}>
            run {run} ×
          </button>
        )}
      </search>
      <Card>
        <Paged pages={pages} empty={<Empty icon={ScrollText} title="No entry" />}>
          {(entries) => (
            <Table headings={["Entry", "Kind", "By", "Run", "State", ">Time"]}>
              {entries.map(({ id, kind, actor, runId, scope, sealed, payloadState, at }) => (
                <tr key={id}>
                  <td>
                    <button
                      type="button"
                      className="link mono"
                      aria-label={`Open entry ${id}`}
                      onClick={() => setQuery({ entry: id })}
                    >
                      {id}
                    </button>
                  </td>
                  <td>{kind}</td>
                  <td className="nowrap">{actor}</td>
                  <td className="fill">
                    {runId && (
                      <a className="clip mono" href={runPath(runId, scope)}>
                        {runId}
                      </a>
                    )}
                  </td>
                  <td className="nowrap">
                    <Badge tone={sealed ? "good" : "plain"}>{sealed ? "Sealed" : "Not yet sealed"}</Badge>{" "}
                    {payloadState !== "kept" && (
                      <Badge tone={payloadState === "missing" ? "bad" : "plain"}>{payloadState}</Badge>
                    )}
                  </td>
                  <td className="number">
                    <When time={at} exact />
                  </td>
                </tr>
              ))}
            </Table>
          )}
        </Paged>
      </Card>
      {exporting && <ExportDialog onClose={() => setExporting(false)} />}
      {entry && <EntryDialog id={entry} onClose={() => setQuery({ entry: null })} />}
    </Page>
  );
}
