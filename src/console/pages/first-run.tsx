import type { ReactNode } from "react";
import type { FirstRun, Step } from "../../server/first-run.js";
import { apiUrl, useApi } from "../lib/api.js";
import { runPath } from "../lib/location.js";
import { Badge, type Tone } from "../ui/badges.js";
import { Card, Page } from "../ui/page.js";
import { Prose } from "../ui/prose.js";
import { Loaded, Notice } from "../ui/states.js";
import { When } from "../ui/values.js";

const REFRESH_MS = 3000;

const STEPS: Record<Step["id"], { title: string; purpose: string; manual: string }> = {
  spans: { title: "Spans", purpose: "The agent reports each tool call.", manual: "agents" },
  capture: { title: "Capture", purpose: "The monitor reads the database's committed changes.", manual: "database" },
  markers: { title: "Markers", purpose: "Each write names the call that made it.", manual: "recipes" },
  rules: { title: "Rules", purpose: "You say what a tool must write.", manual: "rules" },
  receivers: { title: "Receivers", purpose: "A failed run reaches a person.", manual: "alerts" },
};

const STATES: Record<Step["state"], [Tone, string]> = {
  works: ["good", "Works"],
  untried: ["plain", "Not seen"],
  missing: ["warn", "Not set up"],
  failing: ["bad", "Failing"],
};

function StepItem({ step, isNext, outdated }: { step: Step; isNext: boolean; outdated: boolean }): ReactNode {
  const { title, purpose, manual } = STEPS[step.id];
  const [tone, label] = outdated ? (["plain", "Not known"] as const) : STATES[step.state];
  return (
    <li className="stack pad" aria-label={title} aria-current={isNext ? "step" : undefined}>
      <div className="cluster">
        <h2>{title}</h2>
        <Badge tone={tone}>{label}</Badge>
        <span className="muted">{purpose}</span>
        {step.at && (
          <small className="end">
            <When time={step.at} />
          </small>
        )}
      </div>
      <p>
        <Prose text={step.found} />{" "}
        {step.runId && (
          <a className="figure" href={runPath(step.runId)}>
            Open the run
          </a>
        )}
      </p>
      {step.next &&
        (isNext ? (
          <Notice tone="info">
            <b>Next step:</b> <Prose text={step.next} /> The manual has more, in <code>docs/{manual}.md</code>.
          </Notice>
        ) : (
          <p className="muted">
            <Prose text={step.next} />
          </p>
        ))}
    </li>
  );
}

function Outlook({ next, demo, embeddedStore }: FirstRun): ReactNode {
  if (demo) {
    return (
      <Notice tone="info">
        This is the demo. Its agent and its shop are made up, and live in the monitor's process. To watch your own,
        follow <code>docs/getting-started.md</code>.
      </Notice>
    );
  }
  if (next) return null;
  return (
    <Notice tone="info">
      Every step works. Wrong runs now come to the <a href="/runs">review queue</a>.{" "}
      {embeddedStore && (
        <>
          The store is the embedded one, so give the monitor a Postgres store before you rely on it:{" "}
          <code>docs/deploy.md</code>.
        </>
      )}
    </Notice>
  );
}

export function FirstRunPage(): ReactNode {
  const firstRun = useApi<FirstRun>(apiUrl("/first-run"), REFRESH_MS);
  const outdated = firstRun.error !== undefined;
  return (
    <Page title="Get started" lead="What works so far, on the way from an agent's tool call to an alert.">
      <Loaded source={firstRun}>
        {(data) => (
          <>
            {!outdated && <Outlook {...data} />}
            <Card>
              <ol className="list steps">
                {data.steps.map((step) => (
                  <StepItem key={step.id} step={step} isNext={step.id === data.next} outdated={outdated} />
                ))}
              </ol>
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}
