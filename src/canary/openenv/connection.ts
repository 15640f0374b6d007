// OpenEnv's transport: a readiness check by HTTP, and a WebSocket on which each message gets one reply.
import { on } from "node:events";
import { stringify } from "lossless-json";
import { WebSocket } from "undici";
import { z } from "zod";
import { messageOf } from "../../lib/errors.js";
import type { SandboxAddress } from "../sandbox/proxy.js";
import { SystemError } from "../system-error.js";

/** The server checks the whole data set for each answer. */
const READY_TIMEOUT_MS = 60_000;

const Readiness = z.looseObject({ ready: z.boolean() });

const Reply = z.discriminatedUnion("type", [
  z.object({ type: z.literal("observation"), data: z.unknown() }),
  z.object({ type: z.literal("error"), data: z.object({ message: z.string(), code: z.string().optional() }) }),
]);

/** The server holds as many episodes as it may. */
export class AtCapacity extends SystemError {}

const nameOf = (url: string): string => `the OpenEnv server at ${new URL(url).origin}`;
const endpoint = (url: string, path: string): string => url.replace(/\/+$/, "") + path;
const headersOf = (apiKey?: string): Record<string, string> => (apiKey ? { authorization: `Bearer ${apiKey}` } : {});

export async function checkReady({ url, apiKey }: SandboxAddress, stop: AbortSignal): Promise<void> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(READY_TIMEOUT_MS)]);
  const response = await fetch(endpoint(url, "/ready"), { headers: headersOf(apiKey), signal }).catch((cause) => {
    throw new SystemError("sandbox", `cannot reach ${nameOf(url)}: ${messageOf(cause.cause ?? cause)}`, { cause });
  });
  const { status } = response;
  const readiness = Readiness.safeParse(await response.json().catch(() => undefined)).data;
  if (readiness?.ready && response.ok) return;
  const lacking = Object.entries(readiness ?? {}).filter(([part, ok]) => part !== "ready" && ok === false);
  const problem = readiness
    ? `is not ready. It lacks: ${lacking.map(([part]) => part).join(", ") || "something that it does not name"}`
    : status === 401 || status === 403
      ? `refused the API key (${status})`
      : `answered /ready with ${status}, and not as ThinkingBox's environment`;
  throw new SystemError("sandbox", `${nameOf(url)} ${problem}`, { lasting: !readiness && status < 500 });
}

/** Sends a message, and gives the data of the observation that answers it. One at a time. */
export type Ask = (type: "reset" | "step", data: object) => Promise<unknown>;

/** The server keeps one environment for as long as the connection lasts. */
export async function withConnection<T>(
  { url, apiKey }: SandboxAddress,
  signal: AbortSignal,
  work: (ask: Ask) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const socket = new WebSocket(endpoint(url, "/ws").replace(/^http/, "ws"), { headers: headersOf(apiKey) });
  // One queue of all events, since a full server sends its refusal and hangs up before it is asked.
  const relay = new EventTarget();
  for (const type of ["open", "message", "error", "close"]) {
    socket.addEventListener(type, (detail) => relay.dispatchEvent(new CustomEvent("event", { detail })));
  }
  const events = on(relay, "event", { signal });
  const next = async (): Promise<{ type: string; data?: string }> => (await events.next()).value?.[0].detail ?? {};
  const failure = (what: string) => new SystemError("sandbox", `${nameOf(url)} ${what}`);
  const send = (message: object): void => socket.send(stringify(message) as string);
  try {
    if ((await next()).type !== "open") throw failure("took no WebSocket connection at /ws");
    return await work(async (type, data) => {
      if (socket.readyState === WebSocket.OPEN) send({ type, data });
      const event = await next();
      if (event.type !== "message") {
        await events.return?.();
        throw failure("closed the connection before the episode's end");
      }
      const reply = parseReply(String(event.data));
      if (!reply) throw failure(`answered ${type} with what is no OpenEnv message`);
      if (reply.type === "observation") return reply.data;
      const { message, code } = reply.data;
      if (code === "CAPACITY_REACHED") throw new AtCapacity("sandbox", `${nameOf(url)} is full: ${message}`);
      throw failure(`failed at ${type}: ${message.slice(0, 500)}`);
    });
  } finally {
    if (socket.readyState === WebSocket.OPEN) send({ type: "close" });
    socket.close();
    await events.return?.();
  }
}

function parseReply(text: string): z.infer<typeof Reply> | undefined {
  try {
    return Reply.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
