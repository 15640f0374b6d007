// A node that `writewatch serve` has started, as its users reach it.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { spawnNode } from "../../test/support/service.js";
import { later } from "./clean-up.js";
import { until } from "./time.js";

export interface Node {
  url: string;
  pid: number;
  /** Reads a path under /api/v1/. */
  get<Reply>(path: string): Promise<Reply>;
  sendSpans(spans: Uint8Array): Promise<void>;
  /** Waits until no evidence is left to gather or judge. */
  idle(): Promise<void>;
  stop(): Promise<unknown>;
}

export async function startNode(settings: object): Promise<Node> {
  const { url, child, stop, output } = await spawnNode(settings);
  later(async () => {
    for (const line of output.filter((line: string) => line.includes('"level":50'))) console.error(line);
    await stop("SIGKILL");
  });

  async function ask(path: string, spans?: Uint8Array): Promise<string> {
    const options = spans ? { method: "POST", headers: { "content-type": "application/x-protobuf" } } : {};
    const [response] = (await once(request(url + path, options).end(spans), "response")) as [IncomingMessage];
    const body = await text(response);
    if (response.statusCode !== 200) throw new Error(`${path} answered ${response.statusCode}: ${body}`);
    return body;
  }
  const get: Node["get"] = async (path) => JSON.parse(await ask(`/api/v1/${path}`));
  async function isIdle(): Promise<boolean> {
    const { waitingTraces, dueRuns } = await get<Record<"waitingTraces" | "dueRuns", number>>("pipeline");
    return waitingTraces + dueRuns === 0;
  }

  return {
    url,
    pid: child.pid as number,
    get,
    sendSpans: async (spans) => void (await ask("/v1/traces", spans)),
    idle: () => until("the node to catch up", isIdle, 100),
    stop,
  };
}
