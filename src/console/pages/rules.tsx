import type { ReactNode } from "react";
import type { RuleRecord, RulesReply } from "../../server/routes/rules.js";
import { apiUrl, useApi } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { runPath, useQuery } from "../lib/location.js";
import { Segments } from "../ui/controls.js";
import { Card, Page, Table } from "../ui/page.js";
import { Loaded, Notice } from "../ui/states.js";
import { When } from "../ui/values.js";
import { ChecksWithoutRules } from "./checks.js";
import { HEADINGS, isDead, RuleRows } from "./rules-rows.js";

const PERIODS = ["1", "7", "30", "365"].map((days) => [days, plural(Number(days), "day")] as const);

function Problems({
  tone,
  lead,
  problems,
}: {
  tone: "bad" | "warn";
  lead: string;
  problems: RulesReply["problems"];
}): ReactNode {
  if (problems.length === 0) return null;
  return (
    <Notice tone={tone}>
      {lead}
      <pre>{problems.map(({ file, line, message }) => `${file}:${line}: ${message}`).join("\n")}</pre>
    </Notice>
  );
}

function DeadRules({ items }: { items: RuleRecord[] }): ReactNode {
  const dead = items.filter(isDead).length;
  if (dead === 0) return null;
  return (
    <Notice tone="warn">
      {plural(dead, "rule")} never applied to a run in this time, as written now. Check that each names a tool or table
      that is in use, and that its <code>when</code> can hold.
    </Notice>
  );
}

export function RulesPage(): ReactNode {
  const [{ days = "30" }, setQuery] = useQuery();
  const rules = useApi<RulesReply>(apiUrl("/rules", { days }), 30_000);
  return (
    <Page
      title="Rules"
      lead="A hit is a run with a finding of the rule as it is written now. The false-alarm rate is of the hits that were reviewed."
      actions={
        <Segments label="Time range" value={days} options={PERIODS} onChange={(value) => setQuery({ days: value })} />
      }
    >
      <Loaded source={rules}>
        {({ version, from, reloadError, problems, warnings, broken, items }) => (
          <>
            {reloadError && (
              <Notice tone="bad">
                The rules folder has an error, so the last good version stays in force.<pre>{reloadError}</pre>
              </Notice>
            )}
            <Problems
              tone="bad"
              lead="These rules name a table or column that the database lacks, so they cannot do their job."
              problems={problems}
            />
            <Problems tone="warn" lead="These names in the rules have not been seen." problems={warnings} />
            <DeadRules items={items} />
            {broken.map(({ rule, file, line, error, at, runId, scope }) => (
              <Notice key={rule} tone="warn">
                <b>{rule}</b> {file && <code>{`${file}:${line}`}</code>} broke <When time={at} />: {error}{" "}
                {runId && <a href={runPath(runId, scope)}>Open the run</a>}
              </Notice>
            ))}
            <Card
              title={plural(items.filter(({ removed }) => !removed).length, "rule")}
              aside={`version ${version.slice(0, 12)}`}
            >
              <Table headings={HEADINGS}>
                {items.map((rule) => (
                  <RuleRows key={rule.id} rule={rule} from={from} />
                ))}
              </Table>
            </Card>
          </>
        )}
      </Loaded>
      <ChecksWithoutRules days={days} />
    </Page>
  );
}
