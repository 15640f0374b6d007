import { Download, ScrollText, ShieldCheck } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { AuditStatus, EntriesPage, EntryDetail, ListedEntry, VerifyReport } from "../../audit/schemas.js";
import { apiUrl, download, send, useAction, useApi, useCan, usePages } from "../lib/api.js";
import { count, sentence } from "../lib/format.js";
import { runPath, useQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { Dialog, FormDialog } from "../ui/controls.js";
import { Field } from "../ui/form.js";
import { Card, Page, Table } from "../ui/page.js";
import { Empty, Failure, Loaded, Notice } from "../ui/states.js";
import { LongText, TextPane, When } from "../ui/values.js";
import { AuditSearch, FILTERS } from "./audit-search.js";

/** A search goes on by itself for this many requests, unless it has found enough. */
const REQUESTS_PER_TURN = 20;
const ENOUGH_ENTRIES = 50;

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
      <Field label="From">
        <input name="from" type="date" required defaultValue={today} />
      </Field>
      <Field label="Through">
        <input name="to" type="date" required defaultValue={today} />
      </Field>
      <Field label="Format">
        <select name="format">
          <option value="jsonl">JSON lines: signed, and verifies offline</option>
          <option value="csv">CSV: for a spreadsheet</option>
        </select>
      </Field>
    </FormDialog>
  );
}

function EntryDialog({ id, onClose }: { id: string; onClose(): void }): ReactNode {
  const entry = useApi<EntryDetail>(apiUrl(`/audit/entries/${encodeURIComponent(id)}`));
  return (
    <Dialog title={`Entry ${id}`} onClose={onClose}>
      <form method="dialog" className="form">
        <Loaded source={entry}>
          {({ payload, payloadState, flaw }) => (
            <>
              {flaw && <Failure error={`This does not verify: ${flaw.message}`} />}
              <TextPane>
                <LongText
                  limit={20_000}
                  text={payloadState === "kept" ? JSON.stringify(payload, null, 2) : `Its payload is ${payloadState}.`}
                />
              </TextPane>
            </>
          )}
        </Loaded>
        <footer>
          <button type="submit">Close</button>
        </footer>
      </form>
    </Dialog>
  );
}

type Checked = VerifyReport & { at: string };

function Report({ report: { flaw, sealed, unsealed, checkpoints, at } }: { report: Checked }): ReactNode {
  return (
    <Notice tone={flaw ? "bad" : "info"}>
      Checked at <When time={at} exact />.{" "}
      {flaw
        ? sentence(flaw.message)
        : `The chain held: ${count(sealed)} sealed, ${count(unsealed)} waiting for a seal.`}
      {!flaw && checkpoints === 0 && (
        <>
          {" "}
          To rule out a cut tail, run <code>writewatch audit verify</code> with a checkpoint kept elsewhere.
        </>
      )}
    </Notice>
  );
}

function EntryRow({ entry, onOpen }: { entry: ListedEntry; onOpen(): void }): ReactNode {
  const { id, kind, actor, runId, scope, sealed, flaw, payloadState, at } = entry;
  return (
    <tr>
      <td>
        <button type="button" className="link mono" aria-label={`Open entry ${id}`} onClick={onOpen}>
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
        {runId && payloadState === "erased" && <small>The run's id cannot be checked without its payloads.</small>}
        {flaw && <small>{sentence(flaw.message)}</small>}
      </td>
      <td className="nowrap">
        {flaw ? (
          <Badge tone="bad">Does not verify</Badge>
        ) : (
          <Badge tone={sealed ? "good" : "plain"}>{sealed ? "Sealed" : "Not yet sealed"}</Badge>
        )}{" "}
        {payloadState !== "kept" && <Badge tone={payloadState === "missing" ? "bad" : "plain"}>{payloadState}</Badge>}
      </td>
      <td className="number">
        <When time={at} exact />
      </td>
    </tr>
  );
}

function Reach({ page, onMore }: { page: EntriesPage | undefined; onMore: (() => void) | undefined }): ReactNode {
  return (
    <p className="cluster pad" role="status">
      {page?.searchedBackTo ? (
        <span>
          Searched back to <When time={page.searchedBackTo} exact />.
        </span>
      ) : (
        "The search is complete."
      )}
      {onMore && (
        <button type="button" onClick={onMore}>
          Search further back
        </button>
      )}
    </p>
  );
}

export function AuditPage(): ReactNode {
  const [query, setQuery] = useQuery();
  const { entry } = query;
  const filters = Object.fromEntries(FILTERS.map((name) => [name, query[name]]));
  const searching = Object.values(filters).some(Boolean);
  const scanning = Boolean(query.q ?? query.actor ?? query.from ?? query.to);
  const pages = usePages<ListedEntry, EntriesPage>(apiUrl("/audit/entries", filters), { live: !scanning });
  const goOn = scanning && pages.all.length % REQUESTS_PER_TURN !== 0 && (pages.data?.length ?? 0) < ENOUGH_ENTRIES;
  const readOn = goOn && !pages.error ? pages.more : undefined;
  const reached = pages.all.at(-1);
  // biome-ignore lint/correctness/useExhaustiveDependencies: once for each page that comes
  useEffect(() => readOn?.(), [reached]);
  const removed = pages.all.flatMap((page) => page.removed);
  const showsFlaw = removed.length > 0 || pages.data?.some(({ flaw }) => flaw);
  const checkpoint = useApi<AuditStatus>(apiUrl("/audit/status"), 10_000).data?.checkpoint;
  const [exporting, setExporting] = useState(false);
  const [report, setReport] = useState<Checked>();
  const action = useAction();
  async function verify(): Promise<void> {
    const at = new Date().toISOString();
    setReport(undefined);
    setReport({ ...(await send<VerifyReport>("POST", apiUrl("/audit/verify"), {})), at });
  }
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
      {report && !(report.ok && showsFlaw) && <Report report={report} />}
      {removed.length > 0 && (
        <Failure error={`The trail does not verify. Entries were removed from it: ${removed.join(", ")}`} />
      )}
      <AuditSearch key={JSON.stringify(filters)} />
      <Card>
        <Loaded source={pages}>
          {(entries) => (
            <>
              {entries.length === 0 ? (
                <Empty icon={ScrollText} title={pages.more ? "No entry so far" : "No entry"} />
              ) : (
                <Table headings={["Entry", "Kind", "By", "Run", "State", ">Time"]}>
                  {entries.map((one) => (
                    <EntryRow key={one.id} entry={one} onOpen={() => setQuery({ entry: one.id })} />
                  ))}
                </Table>
              )}
              {searching && <Reach page={reached} onMore={readOn ? undefined : pages.more} />}
              {!searching && pages.more && (
                <button type="button" className="more" onClick={pages.more}>
                  Show more
                </button>
              )}
            </>
          )}
        </Loaded>
      </Card>
      {exporting && <ExportDialog onClose={() => setExporting(false)} />}
      {entry && <EntryDialog id={entry} onClose={() => setQuery({ entry: null })} />}
    </Page>
  );
}
