import type { ReactNode } from "react";
import type { RunFlaws } from "../../audit/schemas.js";
import { runUrl, useApi } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { Notice } from "../ui/states.js";

const REFRESH_MS = 30_000;

/** It stands apart from the run's page, which an altered record may keep from loading. */
export function RecordFlaws({ id, scope }: { id: string; scope: string | undefined }): ReactNode {
  const { data, error } = useApi<RunFlaws>(runUrl(id, "/flaws", { scope }), REFRESH_MS);
  if (!data?.items.length) {
    const unchecked = error && error.status >= 500;
    return unchecked && <Notice tone="warn">This run could not be checked against the audit trail.</Notice>;
  }
  return (
    <Notice tone="bad">
      <b>The record of this run does not verify, so do not rely on this page.</b>
      {[...new Set(data.items.map(({ message }) => message))].map((message) => (
        <div key={message}>{sentence(message)}</div>
      ))}
    </Notice>
  );
}
