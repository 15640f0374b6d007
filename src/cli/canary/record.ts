import { TASK_COUNT } from "../../canary/benchmark.js";
import { recordPack } from "../../canary/record/record.js";
import { SandboxSettings } from "../../canary/settings.js";
import { InputError } from "../../lib/errors.js";
import { withProgress } from "./progress.js";

/** The variable that the proxy itself reads. */
const KEY_VARIABLE = "THINKINGBOX_SESSION_PROXY_KEY";

export interface RecordFlags {
  dataset: string;
  sandbox: string;
  out: string;
  concurrency: number;
}

export async function recordCommand(flags: RecordFlags): Promise<void> {
  const sandbox = SandboxSettings.safeParse({ url: flags.sandbox, apiKey: process.env[KEY_VARIABLE] || undefined });
  if (!sandbox.success) {
    const [issue] = sandbox.error.issues;
    throw new InputError(`${issue?.path[0] === "url" ? "--sandbox" : KEY_VARIABLE}: ${issue?.message}`);
  }
  const { commit, modified } = await withProgress("tasks", (onProgress) =>
    recordPack({ ...flags, sandbox: sandbox.data, taskCount: TASK_COUNT, onProgress }),
  );
  console.error(
    `Recorded ${TASK_COUNT} tasks in ${flags.out}, from commit ${commit}${modified ? " with local changes" : ""}.`,
  );
}
