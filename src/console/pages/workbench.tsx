// From a run to a rule: draft it, see what it does with that run and with stored ones, and take the files away.
import { Download, Lock, PencilRuler } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import type { Explanation, Trial } from "../../authoring/workbench.js";
import type { DraftsReply, TrialReply } from "../../server/routes/workbench.js";
import { useAnswer } from "../lib/answer.js";
import { runUrl, saveFile, useApi, useCan } from "../lib/api.js";
import { count, sentence } from "../lib/format.js";
import { runPath, useQuery } from "../lib/location.js";
import { Badge, type Tone } from "../ui/badges.js";
import { CopyButton, Segments } from "../ui/controls.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Loaded, Notice } from "../ui/states.js";
import { DraftEditor } from "./workbench-editor.js";
import { DraftHits } from "./workbench-hits.js";

const TYPING_MS = 300;
const OUTCOMES: Record<Explanation["outcome"], [Tone, string]> = {
  failed: ["bad", "Hit"],
  unknown: ["warn", "Cannot be judged"],
  held: ["good", "Holds"],
  skipped: ["plain", "Does not apply"],
};

function OutcomeBadge({ outcome }: Pick<Explanation, "outcome">): ReactNode {
  const [tone, label] = OUTCOMES[outcome];
  return <Badge tone={tone}>{label}</Badge>;
}

function Explained({ trial: { rules, approximate } }: { trial: Trial }): ReactNode {
  return (
    <ul className="list">
      {approximate.length > 0 && (
        <li className="pad">
          <Notice tone="warn">Approximate: {approximate.join(", ")} may have changed since the run.</Notice>
        </li>
      )}
      {rules.map(({ id, line, outcome, why, subjects, moreSubjects }) => (
        <li key={id} className="stack pad">
          <div className="cluster">
            <b>{id}</b> <OutcomeBadge outcome={outcome} /> <small className="end">line {line}</small>
          </div>
          {subjects.length === 0 && <p>{sentence(why)}</p>}
          {[...subjects.entries()].map(([at, step]) => (
            <div key={at}>
              <code>{step.subject}</code> {subjects.length > 1 && <OutcomeBadge outcome={step.outcome} />}
              <p>{step.why}</p>
              <dl className="fields">
                {[...step.values.entries()].map(([place, { name, value }]) => (
                  <div key={place}>
                    <dt>{name}</dt>
                    <dd className="mono">{value}</dd>
                  </div>
                ))}
              </dl>
            </div>
          ))}
          {moreSubjects > 0 && <small>And {count(moreSubjects)} more.</small>}
        </li>
      ))}
    </ul>
  );
}

/** `trial` is absent until the text has been tried as it stands, so that the two files always agree. */
function TakeAway({ text, trial }: { text: string; trial: Trial | null | undefined }): ReactNode {
  const button = (label: string, content: string | null | undefined, suffix: string): ReactNode => (
    <button
      type="button"
      disabled={!content}
      onClick={() => saveFile(new Blob([content ?? ""]), `${trial?.fileName}${suffix}`)}
    >
      <Download size={14} /> {label}
    </button>
  );
  return (
    <>
      <div className="cluster">
        {button("Rule file", trial && text, ".yaml")}
        {button("Test case", trial?.testCase, ".test.yaml")}
        <CopyButton text={text} label="Copy the draft" />
      </div>
      <p className="muted">
        {trial?.testCase === null
          ? "There is no test case while the draft cannot be judged on this run. "
          : "The test case holds the draft to what it finds in the run that is explained. "}
        Save the files in the rules folder, and run <code>writewatch rules test</code>.
      </p>
    </>
  );
}

function Bench({ id, drafts: { agent, items } }: { id: string; drafts: DraftsReply }): ReactNode {
  // Each start keeps its edits, and outlasts a new reading of the drafts.
  const [drafts, setDrafts] = useState(items);
  const [start, setStart] = useState(0);
  const [explained, setExplained] = useState(id);
  const [agents, setAgents] = useState("all");
  const top = useRef<HTMLDivElement>(null);
  const text = drafts[start]?.yaml ?? "";
  const tried = useAnswer<TrialReply, { rules: string }>(runUrl(explained, "/trial", {}), { rules: text }, TYPING_MS);
  const { errors = [], warnings = [], trial } = tried.data ?? {};
  const sound = trial && tried.asked?.rules;
  const mendFirst = <p className="pad muted">Mend the draft to see this.</p>;
  return (
    <div ref={top} className="stack wide">
      <div className="workbench">
        <Card title="Draft">
          <div className="stack pad">
            <select aria-label="Start from" value={start} onChange={(event) => setStart(Number(event.target.value))}>
              {[...drafts.entries()].map(([at, { title }]) => (
                <option key={at} value={at}>
                  {title}
                </option>
              ))}
            </select>
            <DraftEditor
              {...{ text, errors, warnings }}
              onChange={(yaml) => setDrafts(drafts.map((draft, at) => (at === start ? { ...draft, yaml } : draft)))}
            />
            <TakeAway text={text} trial={tried.isCurrent ? trial : undefined} />
          </div>
        </Card>
        <Card
          title={`On run ${explained}`}
          aside={
            <>
              {!tried.isCurrent && "Trying…"}
              {explained !== id && (
                <button type="button" className="link" onClick={() => setExplained(id)}>
                  Back to the first run
                </button>
              )}
            </>
          }
        >
          <Loaded source={tried}>{() => (trial ? <Explained trial={trial} /> : mendFirst)}</Loaded>
        </Card>
      </div>
      <Card
        title="Stored runs that it would hit"
        aside={
          <Segments
            label="Runs to try"
            value={agents}
            options={Object.entries({ all: "All agents", own: `Only ${agent}` })}
            onChange={setAgents}
          />
        }
      >
        {sound ? (
          <DraftHits
            key={`${agents} ${sound}`}
            rules={sound}
            agent={agents === "own" ? agent : undefined}
            chosen={explained}
            onChoose={(run) => {
              setExplained(run);
              top.current?.scrollIntoView();
            }}
          />
        ) : (
          errors.length > 0 && mendFirst
        )}
      </Card>
    </div>
  );
}

export function WorkbenchPage(): ReactNode {
  const [{ run }] = useQuery();
  const mayDraft = useCan().review;
  const drafts = useApi<DraftsReply>(run && mayDraft ? runUrl(run, "/drafts", {}) : null);
  const lead = run && (
    <>
      A rule drafted from <a href={runPath(run)}>{run}</a>. Nothing here is stored or put in force.
    </>
  );
  return (
    <Page title="Rule workbench" lead={lead}>
      {!mayDraft ? (
        <Empty icon={Lock} title="Drafting a rule needs the reviewer role" />
      ) : run ? (
        <Loaded source={drafts}>{(reply) => <Bench key={run} id={run} drafts={reply} />}</Loaded>
      ) : (
        <Empty icon={PencilRuler} title="A draft starts from a run">
          Open one of <a href="/runs?view=all">the runs</a>, and choose “Draft a rule”.
        </Empty>
      )}
    </Page>
  );
}
