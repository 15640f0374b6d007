import { useEffect, useState } from "react";
import { type ApiError, ask } from "./api.js";

export interface Answer<Body, Reply> {
  /** The latest reply, and the body that it answers. They stay while a newer body is asked. */
  data: Reply | undefined;
  asked: Body | undefined;
  error: ApiError | undefined;
  /** The reply or the error is for the body as it is now. */
  isCurrent: boolean;
  mutate(): void;
}

/** Posts a question that changes nothing, once it has stood for `afterMs`. One that is out of date is called off. */
export function useAnswer<Reply, Body = unknown>(url: string, body: Body, afterMs = 0): Answer<Body, Reply> {
  const [tries, setTries] = useState(0);
  const [last, setLast] = useState<{ question?: string; data?: Reply; asked?: Body; error?: ApiError }>({});
  const question = JSON.stringify([url, body, tries]);
  useEffect(() => {
    const [path, asked] = JSON.parse(question) as [string, Body];
    const stop = new AbortController();
    const timer = setTimeout(async () => {
      const answer = await ask<Reply>(path, asked, stop.signal).then(
        (data) => ({ data, asked }),
        (error: ApiError) => ({ error }),
      );
      if (!stop.signal.aborted) setLast({ question, ...answer });
    }, afterMs);
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, [question, afterMs]);
  const { data, asked, error } = last;
  return { data, asked, error, isCurrent: last.question === question, mutate: () => setTries(tries + 1) };
}
