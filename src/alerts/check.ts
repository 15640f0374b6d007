// Tries receivers from the command line, with no store and no outbox.

import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect, isIP } from "node:net";
import { connect as connectTls } from "node:tls";
import { messageOf } from "../lib/errors.js";
import { hasProxy } from "../lib/proxy.js";
import { exchange } from "./http.js";
import { composeMessage } from "./message.js";
import { alertmanagerApi } from "./receivers/alertmanager.js";
import type { Incident, RunPage } from "./schemas.js";
import { ask, send } from "./send.js";
import type { AlertSettings, Receiver } from "./settings.js";

const CONNECT_TIMEOUT_MS = 5000;

/**
 * What keeps a receiver from being reached, or nothing. It sends no page, so only Alertmanager is asked anything:
 * for the others a connection is made, which does not try their keys or paths.
 */
export async function checkReceiver(receiver: Receiver): Promise<string | undefined> {
  if (receiver.type === "alertmanager") return (await ask(receiver, [alertmanagerApi(receiver, "status")]))?.error;
  const url = new URL(receiver.url);
  try {
    await (hasProxy() ? askForRoot(url) : openAndClose(url));
    return undefined;
  } catch (error) {
    return `cannot connect to ${url.host}: ${messageOf(error)}`;
  }
}

/** A proxy connects only for a request. Any answer will do, but for those by which a proxy says that it got none. */
async function askForRoot({ origin }: URL): Promise<void> {
  const { status } = await exchange({ method: "HEAD", url: origin }, AbortSignal.timeout(CONNECT_TIMEOUT_MS));
  if (status >= 502 && status <= 504) throw new Error(`HTTP ${status}`);
}

async function openAndClose(url: URL): Promise<void> {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const secure = url.protocol === "https:";
  const socket = secure
    ? connectTls({ host, port: Number(url.port || 443), servername: isIP(host) ? undefined : host })
    : connect({ host, port: Number(url.port || 80) });
  socket.setTimeout(CONNECT_TIMEOUT_MS, () => socket.destroy(new Error(`no answer in ${CONNECT_TIMEOUT_MS / 1000} s`)));
  try {
    await once(socket, secure ? "secureConnect" : "connect");
  } finally {
    socket.destroy();
  }
}

/** Sends a made-up page. Gives what went wrong, or nothing. */
export async function sendSample(
  settings: AlertSettings,
  baseUrl: string,
  receiver: Receiver,
): Promise<string | undefined> {
  const createdAt = new Date();
  const subject = { agent: "writewatch-test", rule: "sample-alert", severity: "error" } as const;
  const incident: Incident = {
    id: 0,
    kind: "runs",
    ...subject,
    state: "open",
    message: null,
    link: "/",
    runCount: 1,
    openRunCount: 1,
    openedAt: createdAt.toISOString(),
    lastFailedAt: createdAt.toISOString(),
    resolvedAt: null,
    resolution: null,
    resolvedBy: null,
    decision: null,
  };
  const run: RunPage = {
    id: "sample",
    agent: subject.agent,
    agentVersion: "1.0.0",
    revision: 1,
    silent: true,
    traceIds: [randomBytes(16).toString("hex")],
    findingCount: 1,
    findings: [
      {
        kind: "wrong_value",
        rule: subject.rule,
        severity: subject.severity,
        message: "This is a test, sent by `writewatch alerts test`. Nothing is wrong.",
        call: null,
        tool: "create_refund",
        table: "refunds",
        key: { id: 7 },
        column: "amount",
        expected: "12.00",
        actual: "120.00",
      },
    ],
  };
  const message = composeMessage({ id: randomUUID(), type: "incident.opened", createdAt, incident, run }, { baseUrl });
  // The run and its trace do not exist. The link to the console still tries `publicUrl`.
  return (await send(receiver, { ...message, links: { incident: message.links.incident } }, settings))?.error;
}
