import { useEffect, useState } from "react";
import useSWR, { mutate, type SWRConfiguration, type SWRResponse } from "swr";
import useSWRInfinite from "swr/infinite";
import type { SessionReply } from "../../server/routes/session.js";
import { type Query, withQuery } from "./location.js";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** A sentence for each field of a form that was refused. */
    readonly fields: Record<string, string> = {},
  ) {
    super(message);
  }
}

export const apiUrl = (path: string, query: Query = {}): string => withQuery(`/api/v1${path}`, query);
export const runUrl = (id: string, rest: string, query: Query): string =>
  apiUrl(`/runs/${encodeURIComponent(id)}${rest}`, query);

export const SESSION = apiUrl("/session");
const LIST_REFRESH_MS = 10_000;
const ANSWER_MS = 10_000;
const RETRY_MS = 5000;

export async function request(method: string, url: string, body?: unknown, signal?: AbortSignal): Promise<Response> {
  const init = { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body), signal };
  const response = await fetch(url, init).catch(() => {
    throw new ApiError(0, "The monitor cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && url !== SESSION) void mutate(SESSION);
  const reply = await response.json().catch(() => ({}));
  throw new ApiError(
    response.status,
    reply.error ?? `The monitor answered with status ${response.status}.`,
    reply.fields,
  );
}

export async function get<Reply>(url: string): Promise<Reply> {
  const signal = AbortSignal.timeout(ANSWER_MS);
  try {
    return await (await request("GET", url, undefined, signal)).json();
  } catch (error) {
    throw signal.aborted ? new ApiError(0, "The monitor does not answer.") : error;
  }
}

/** A POST that changes nothing, so nothing is read again. */
export const ask = async <Reply>(url: string, body: unknown, signal?: AbortSignal): Promise<Reply> =>
  (await request("POST", url, body, signal)).json();

const changes = new EventTarget();

/** Changes something, then has all that is on the page read again. */
export async function send<Reply>(method: "POST" | "DELETE", url: string, body?: unknown): Promise<Reply> {
  try {
    return await (await request(method, url, body)).json();
  } finally {
    void mutate(() => true);
    changes.dispatchEvent(new Event("change"));
  }
}

/** Goes through fetch, so that a refusal shows on the page and not in a saved file. */
export async function download(url: string, name: string): Promise<void> {
  saveFile(await (await request("GET", url)).blob(), name);
}

export function saveFile(content: Blob, name: string): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** SWR does not poll while it has an error, and its own retries grow ever further apart. */
const KEEP_TRYING: Pick<SWRConfiguration, "refreshWhenOffline" | "onErrorRetry"> = {
  refreshWhenOffline: true,
  onErrorRetry({ status = 0 }: ApiError, _key, _config, revalidate, options) {
    if (status === 0 || status >= 500) setTimeout(() => revalidate(options), RETRY_MS);
  },
};

export function useApi<Reply>(url: string | null, refreshInterval = 0): SWRResponse<Reply, ApiError> {
  return useSWR(url, get<Reply>, { refreshInterval, ...KEEP_TRYING });
}

export interface Pages<Item, Extra = unknown> {
  data: Item[] | undefined;
  first: Extra | undefined;
  all: Extra[];
  error: ApiError | undefined;
  mutate(): unknown;
  /** Absent on the last page. */
  more: (() => void) | undefined;
}

/** For a list whose pages are costly: each is read when it is asked for, or when the list is opened again. */
const READ_ONCE = { revalidateOnMount: true, revalidateFirstPage: false, revalidateOnFocus: false };

export function usePages<Item, Extra = unknown>(url: string | null, { live = true } = {}): Pages<Item, Extra> {
  type Page = Extra & { items: Item[]; next: string | null };
  const { data, error, mutate, setSize } = useSWRInfinite<Page, ApiError>(
    (_, previous: Page | null) => {
      if (!previous || !url) return url;
      return previous.next && `${url}${url.includes("?") ? "&" : "?"}cursor=${encodeURIComponent(previous.next)}`;
    },
    get<Page>,
    {
      ...(live ? { refreshInterval: LIST_REFRESH_MS, revalidateAll: true } : READ_ONCE),
      dedupingInterval: 0,
      ...KEEP_TRYING,
    },
  );
  // A global `mutate` does not reach paged lists.
  useEffect(() => {
    const refresh = (): void => void mutate();
    changes.addEventListener("change", refresh);
    return () => changes.removeEventListener("change", refresh);
  }, [mutate]);
  return {
    data: data?.flatMap((page) => page.items),
    first: data?.[0],
    all: data ?? [],
    error,
    mutate,
    more: data?.at(-1)?.next ? () => void setSize(data.length + 1) : undefined,
  };
}

/** A tab in the background also notices that its session has ended. */
export const useSession = (): SWRResponse<SessionReply, ApiError> =>
  useSWR(SESSION, get<SessionReply>, { refreshInterval: LIST_REFRESH_MS, refreshWhenHidden: true, ...KEEP_TRYING });

/** Only decides what is offered. The server checks each request. */
export function useCan(): { review: boolean; approve: boolean; administer: boolean } {
  const { role, approves = false } = useSession().data?.principal ?? {};
  const administer = role === "admin";
  return {
    review: administer || role === "reviewer",
    approve: administer || approves || role === "approver",
    administer,
  };
}

export interface Action {
  busy: boolean;
  error: string | undefined;
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  return {
    busy: state.busy,
    error: state.error,
    async run(work) {
      if (state.busy) return;
      setState({ busy: true });
      await work().then(
        () => setState({ busy: false }),
        (error: Error) => setState({ busy: false, error: error.message }),
      );
    },
  };
}
