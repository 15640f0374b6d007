import type { ReactNode } from "react";
import type { Overview } from "../../server/routes/overview.js";
import { count, percent, sum } from "../lib/format.js";
import type { Query } from "../lib/location.js";
import { Stat } from "../ui/page.js";
import { RunsLink, runsPath } from "../ui/runs-link.js";
import { during, JUDGED, SILENT } from "./overview-filters.js";

export function Stats({ overview }: { overview: Overview }): ReactNode {
  const { total, verdicts, toReview, suspects, falseAlarms } = overview;
  const [judged, silent] = [sum(total.runs), sum(total.silent)];
  const period = during(overview);
  const runs = (number: number, filter: Query, words: { noun?: string; adjective?: string } = {}): ReactNode => (
    <RunsLink runs={number} filter={{ ...filter, ...period }} {...words} />
  );
  const withVerdict = (verdict: keyof typeof verdicts, adjective: string = verdict): ReactNode =>
    runs(verdicts[verdict], { verdict }, { adjective });
  const share = (number: number, filter: Query): ReactNode =>
    number > 0 ? <a href={runsPath({ ...filter, ...period })}>{percent(number / judged)}</a> : percent(0 / judged);
  return (
    <div className="stats">
      <Stat
        label="Silent-fail rate"
        value={share(silent, SILENT)}
        bad={silent > 0}
        note={
          <>
            {runs(silent, SILENT)} of {runs(judged, JUDGED, { noun: "judged run" })}
            {falseAlarms > 0 && (
              <>, without {runs(falseAlarms, { ...SILENT, review: "false_alarm" }, { noun: "false alarm" })}</>
            )}
          </>
        }
      />
      <Stat
        label="Suspects"
        value={runs(suspects.runs, { verdict: "suspect" })}
        note={
          <>
            {runs(suspects.confirmed, { verdict: "suspect", review: "wrong" }, { adjective: "confirmed" })} ·{" "}
            {runs(suspects.falseAlarms, { verdict: "suspect", review: "false_alarm" }, { noun: "false alarm" })}
          </>
        }
      />
      <Stat
        label="To review"
        value={
          <a className="figure" href="/runs">
            {count(toReview)}
          </a>
        }
        note="runs of any age"
      />
      <Stat
        label="Passed"
        value={runs(verdicts.pass, { verdict: "pass" })}
        note={
          <>
            {withVerdict("fail", "failed")} · {withVerdict("pending")}
          </>
        }
      />
      <Stat
        label="Left unjudged"
        value={share(verdicts.inconclusive + verdicts.unchecked, { verdict: "unjudged" })}
        note={
          <>
            {withVerdict("inconclusive")} · {withVerdict("unchecked")}
          </>
        }
      />
    </div>
  );
}
