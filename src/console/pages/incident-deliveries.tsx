import type { ReactNode } from "react";
import type { Delivery, IncidentView } from "../../alerts/schemas.js";
import { apiUrl, send, useAction, useCan, usePages } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { Badge, type Tone } from "../ui/badges.js";
import { Card } from "../ui/page.js";
import { Failure, Notice, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";

const STATES: Record<Delivery["state"], [Tone, string]> = {
  pending: ["warn", "Waiting"],
  delivered: ["good", "Delivered"],
  failed: ["bad", "Given up"],
  withheld: ["plain", "Held back"],
};

const MESSAGES: Partial<Record<Delivery["type"], string>> = {
  "incident.opened": "First page",
  "incident.updated": "Update",
  "incident.repeated": "Repeat",
  "incident.silenced": "Silenced",
  "incident.resumed": "Page after a silence",
  "incident.resolved": "Resolved",
  "run.failed": "One run's message",
};

export function Deliveries({ path }: { path: string }): ReactNode {
  const pages = usePages<Delivery>(apiUrl(`${path}/deliveries`));
  return (
    <Card title="Alerts">
      <Paged pages={pages} empty={<p className="pad muted">None. No receiver is routed to it, or it is silenced.</p>}>
        {(deliveries) => (
          <ul className="list history">
            {deliveries.map(({ id, receiver, type, state, attempts, lastError, createdAt }) => (
              <li key={id}>
                <div className="cluster">
                  <b>{receiver}</b>
                  <Badge tone={STATES[state][0]}>{STATES[state][1]}</Badge>
                  <small className="end">
                    <When time={createdAt} />
                  </small>
                </div>
                <small>
                  {MESSAGES[type] ?? type} · {plural(attempts, "attempt")} {lastError && `· ${lastError}`}
                </small>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}

export function Undelivered({ incident: { id, undelivered } }: { incident: IncidentView }): ReactNode {
  const action = useAction();
  const allowed = useCan().review;
  const resend = (receiver: string): Promise<void> =>
    action.run(() => send("POST", apiUrl(`/incidents/${id}/resend`), { receiver }));
  return (
    <>
      {undelivered.map(({ receiver, error, givenUp }) => (
        <Notice key={receiver} tone="bad">
          <div className="cluster">
            <span>
              An alert has not reached <b>{receiver}</b>, and {givenUp ? "was given up on" : "is still being tried"}:{" "}
              <code>{error}</code>
            </span>
            {givenUp && allowed && (
              <button type="button" disabled={action.busy} onClick={() => resend(receiver)}>
                Send again
              </button>
            )}
          </div>
        </Notice>
      ))}
      <Failure error={action.error} />
    </>
  );
}
