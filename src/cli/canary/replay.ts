import { defaultPlays, openSuite, type Play, playOf } from "../../canary/replay/plan.js";
import { type Played, replay } from "../../canary/replay/replay.js";
import { concludeReplay, isRight } from "../../canary/replay/summary.js";
import { httpSender, kafkaSender, type Target } from "../../canary/replay/target.js";
import { printable } from "../../engine/judge/wording.js";
import { apiClient } from "../../lib/api-client.js";
import { InputError } from "../../lib/errors.js";
import { Duration } from "../../lib/time.js";
import { loadSettings } from "../../node/load-settings.js";
import { connectPostgres } from "../../store/db.js";
import { visitRuns } from "../run-files.js";
import { withProgress } from "./progress.js";

export interface ReplayFlags {
  pack?: string;
  runs?: string[];
  answerKey?: boolean;
  rules?: string;
  format: "text" | "jsonl";
  url?: string;
  via: "http" | "kafka";
  config?: string;
  scratchUrl?: string;
  storeUrl?: string;
  verdictTimeout: string;
}

/** Gives the exit status. */
export async function replayCommand(flags: ReplayFlags, signal: AbortSignal): Promise<number> {
  const timeoutMs = checkFlags(flags);
  const suite = await openSuite(flags);
  const plays: Play[] = flags.runs ? [] : await defaultPlays(suite);
  const clean = await visitRuns(flags.runs ?? [], (run) => plays.push(playOf(suite, run)));
  if (plays.length === 0) throw new InputError("there are no runs to play");

  const played = await withTarget(flags, (target) =>
    withProgress("runs", (onProgress) => replay({ suite, plays, target, timeoutMs, signal, onProgress })),
  );
  for (const result of played.results)
    process.stdout.write(`${flags.format === "jsonl" ? jsonOf(result) : textOf(result)}\n`);
  const { stage, message } = concludeReplay(played);
  console.error(printable(message));
  if (flags.url && played.scope) console.error(`The runs are in scope ${played.scope}.`);
  return clean ? (stage ? 1 : 0) : 2;
}

function checkFlags(flags: ReplayFlags): number {
  if (flags.pack !== undefined && !flags.answerKey && flags.rules === undefined) {
    throw new InputError("canary replay needs either --answer-key or --rules <dir> with --pack");
  }
  if (flags.via === "kafka" && !flags.url)
    throw new InputError("--via kafka needs --url, of a monitor that reads the topic");
  for (const [flag, url] of [
    ["--scratch-url", flags.scratchUrl],
    ["--store-url", flags.storeUrl],
  ]) {
    if (url === undefined || (/^postgres(ql)?:\/\//.test(url) && URL.canParse(url))) continue;
    throw new InputError(`${flag}: expected a postgres:// URL`);
  }
  const timeout = Duration.safeParse(flags.verdictTimeout);
  if (!timeout.success) throw new InputError(`--verdict-timeout: ${timeout.error.issues[0]?.message}`);
  return timeout.data;
}

async function withTarget<T>(flags: ReplayFlags, work: (target: Target) => Promise<T>): Promise<T> {
  if (!flags.url) return (await import("../../node/temporary-node.js")).withTemporaryNode(flags, work);
  const api = apiClient(flags.url);
  const settings = flags.via === "kafka" || !flags.scratchUrl ? loadSettings({ config: flags.config }) : undefined;
  const scratchUrl = flags.scratchUrl ?? settings?.sources.find(({ canary }) => canary)?.url;
  if (!scratchUrl) throw new InputError("--url needs --scratch-url: the monitor's source with `canary: true`");
  const sender =
    flags.via === "kafka" ? kafkaSender(settings?.kafka) : httpSender(flags.url, process.env.WRITEWATCH_TOKEN);
  // A wrong address or token shows here, before anything is written.
  await api.get("/api/v1/canary/runs?limit=1");
  const scratch = connectPostgres(scratchUrl, 4);
  const openScope: Target["openScope"] = (rules) => api.post("/api/v1/canary/scopes", { rules });
  return work({ scratch, sender, openScope, get: api.get }).finally(() => scratch.close());
}

function jsonOf(result: Played): string {
  const { play, seen, problem } = result;
  const { verdict = "pending", silent = false, findings = [], reasons = [] } = seen ?? {};
  const canary = {
    ok: isRight(result),
    offline: play.offline.verdict,
    stage: problem?.stage,
    problem: problem?.message,
  };
  return JSON.stringify({ id: play.run.id, verdict, silent, findings, reasons, canary });
}

function textOf({ play, seen, problem }: Played): string {
  const remark = problem ? `WRONG, at stage "${problem.stage}": ${problem.message}` : "as it should be";
  return printable(`${play.run.id}: ${seen || problem ? `${seen?.verdict ?? "lost"}, ${remark}` : "not played"}`);
}
