import { unescape as percentDecoded } from "node:querystring";
import { request } from "undici";

export interface Outgoing {
  url: string;
  headers?: Record<string, string>;
  /** By default a POST where there is a body, and otherwise a GET. */
  method?: "PUT" | "HEAD";
  /** JSON text. */
  body?: string;
}

export interface Answer {
  status: number;
  /** The start of the body. */
  text: string;
  retryAfterMs?: number;
}

const MAX_ANSWER_LENGTH = 4096;

/** Unlike `fetch`, this takes a user and password from the URL, refuses no port and follows no redirect. */
export async function exchange({ url, method, headers = {}, body }: Outgoing, signal: AbortSignal): Promise<Answer> {
  const { username, password } = new URL(url);
  const all = new Headers({ "user-agent": "writewatch", "content-type": "application/json" });
  const credentials = Buffer.from(percentDecoded(`${username}:${password}`)).toString("base64");
  if (username || password) all.set("authorization", `Basic ${credentials}`);
  for (const [name, value] of Object.entries(headers)) all.set(name, value);
  const answer = await request(url, {
    method: method ?? (body === undefined ? "GET" : "POST"),
    headers: Object.fromEntries(all),
    body,
    signal,
  });
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of answer.body) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > MAX_ANSWER_LENGTH) break;
  }
  const text = Buffer.concat(chunks).toString();
  return { status: answer.statusCode, text, retryAfterMs: delayOf(answer.headers["retry-after"]?.toString()) };
}

function delayOf(retryAfter = ""): number | undefined {
  const delayMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  return delayMs > 0 ? delayMs : undefined;
}
