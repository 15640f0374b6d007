import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";

export interface Outgoing {
  url: string;
  headers?: Record<string, string>;
  /** JSON text to post. Without it the request is a GET. */
  body?: string;
}

export interface Answer {
  status: number;
  /** The start of the body. */
  text: string;
  retryAfterMs?: number;
}

export const TIMEOUT_MS = 15_000;
const MAX_ANSWER_LENGTH = 4096;

/** Unlike `fetch`, this takes a user and password from the URL, refuses no port and follows no redirect. */
export async function exchange({ url, headers, body }: Outgoing, signal?: AbortSignal): Promise<Answer> {
  const target = new URL(url);
  const request = (target.protocol === "https:" ? httpsRequest : httpRequest)(target, {
    method: body === undefined ? "GET" : "POST",
    headers: { "user-agent": "writewatch", "content-type": "application/json", ...headers },
    signal,
  });
  const timer = setTimeout(() => request.destroy(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
  request.on("close", () => clearTimeout(timer));
  // Once there is a response, an error is reported by reading it.
  request.on("error", () => {}).end(body);
  const [response] = (await once(request, "response")) as [IncomingMessage];
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    text += chunk;
    if (text.length > MAX_ANSWER_LENGTH) break;
  }
  return { status: response.statusCode ?? 0, text, retryAfterMs: delayOf(response.headers["retry-after"]) };
}

function delayOf(retryAfter = ""): number | undefined {
  const delayMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  return delayMs > 0 ? delayMs : undefined;
}
