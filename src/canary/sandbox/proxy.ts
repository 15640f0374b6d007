// The client of ThinkingBox's session proxy (`tb mcp-start`).
import { stringify } from "lossless-json";
import { z } from "zod";
import { messageOf } from "../../lib/errors.js";
import { type Json, parseJson } from "../../lib/json.js";
import { postPatiently } from "../http.js";
import { SystemError } from "../system-error.js";

/** The proxy gives up on a tool server first, so that its own error arrives. */
export const TOOL_TIMEOUT_SECONDS = 108;
const REQUEST_TIMEOUT_MS = 120_000;

export interface SandboxAddress {
  url: string;
  /** For a proxy started with `--require-auth`. */
  apiKey?: string;
}

const Reply = z.object({ success: z.boolean(), content: z.object({ value: z.custom<Json>() }) });

/** Posts to the proxy, and gives the value of its reply. */
export async function askProxy({ url, apiKey }: SandboxAddress, path: string, body: object): Promise<Json> {
  const where = `the sandbox at ${new URL(url).origin}`;
  let status: number;
  let text: string;
  try {
    const response = await postPatiently(url.replace(/\/+$/, "") + path, stringify(body) as string, {
      headers: { "content-type": "application/json", ...(apiKey ? { authorization: `Bearer ${apiKey}` } : {}) },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    status = response.status;
    text = await response.text();
  } catch (cause) {
    const why = messageOf((cause as Error).cause ?? cause);
    throw new SystemError("sandbox", `cannot reach ${where}: ${why}. Is \`tb mcp-start\` running?`, { cause });
  }
  if (status === 401) throw new SystemError("sandbox", `${where} refused the API key`, { lasting: true });
  const reply = text.startsWith("{") ? Reply.safeParse(parseJson(text)).data : undefined;
  if (!reply) throw new SystemError("sandbox", `${where} answered ${path} with ${status}, and not as a session proxy`);
  if (reply.success) return reply.content.value;
  throw new SystemError("sandbox", `${where} failed at ${path}: ${String(reply.content.value).slice(0, 500)}`);
}
