// Above every page: what makes it say less than it seems to. An empty queue is no good news while nothing is judged.
import type { ReactNode } from "react";
import type { SWRResponse } from "swr";
import type { SourceHealth } from "../capture/health.js";
import { troubleOf } from "../capture/trouble.js";
import type { PipelineReply } from "../server/routes/pipeline.js";
import { type ApiError, apiUrl, useApi } from "./lib/api.js";
import { duration, sentence } from "./lib/format.js";
import { Prose } from "./ui/prose.js";
import { Notice, Outdated } from "./ui/states.js";

const REFRESH_MS = 5000;

export const useSources = (): SWRResponse<{ items: SourceHealth[] }, ApiError> =>
  useApi(apiUrl("/sources"), REFRESH_MS);

function headlineOf({ state, lagMs = 0 }: SourceHealth): string {
  if (state === "behind") return `is ${duration(lagMs)} behind`;
  return state === "no_answer" ? "gives no answer" : "is not being captured";
}

export function MonitorNotices(): ReactNode {
  const pipeline = useApi<PipelineReply>(apiUrl("/pipeline"), REFRESH_MS);
  const sources = useSources();
  const { error } = pipeline;
  if (error && (error.status === 0 || error.status >= 500)) {
    return (
      <Outdated whole>
        {sentence(error.message)} This page may be out of date, and new runs may not be getting judged.
      </Outdated>
    );
  }
  const watched = sources.error ? [] : (sources.data?.items ?? []).filter(({ canary }) => !canary);
  return (
    <>
      {pipeline.data?.stall && <Notice tone="warn">{pipeline.data.stall}</Notice>}
      {watched.map((source) => {
        const trouble = troubleOf(source);
        return (
          trouble && (
            <Notice key={source.name} tone="warn">
              Source <b>{source.name}</b> {headlineOf(source)}. <Prose text={trouble} />
            </Notice>
          )
        );
      })}
    </>
  );
}
