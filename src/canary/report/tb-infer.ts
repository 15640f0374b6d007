// Reads a line that ThinkingBox's own `tb infer` wrote as an attempt.
import { z } from "zod";
import type { FindingKind } from "../../model/verdict.js";
import type { RecordedCall } from "../../packs/format.js";
import { DOMAIN_OF_SCENARIO, isPolicySearch } from "../benchmark.js";
import type { Attempt } from "../live/attempt.js";
import { toolOutcome } from "../sandbox/session.js";

const Tokens = z.number().nonnegative().default(0);

export const InferLine = z.object({
  uid: z.string(),
  messages: z.array(
    z.object({ T: z.string().optional(), name: z.string().optional(), content: z.string().optional() }),
  ),
  test_result: z
    .object({ result: z.boolean(), is_system_error: z.boolean().optional(), tb: z.string().default("") })
    .nullish(),
  usage: z
    .array(
      z.object({
        input_tokens: Tokens,
        output_tokens: Tokens,
        input_tokens_details: z.object({ cached_tokens: Tokens }).nullish(),
      }),
    )
    .nullish(),
  metadata: z.object({ repetition: z.number().nullish(), error: z.unknown().optional() }).default({}),
  is_system_error: z.boolean().optional(),
  finish_reason: z.string().optional(),
});
export type InferLine = z.infer<typeof InferLine>;

/** These lines hold no row changes, so a call counts as a write by its tool's name. */
const READS = /(^|_)(get|check|search|lookup|list|verify|validate)(_|$)/;
const WRITES = /^background_check_api$/;
const DIFFERENCE = /^\s*\d+\. Path: (.*)\n\s*Type: (.*)$/gm;
const ENDINGS: Record<string, Attempt["ending"]> = { user_limit: "turn-limit", agent_limit: "call-limit" };

export function fromInferLine(line: InferLine, model: string): Attempt {
  const { uid, test_result: test, metadata } = line;
  const calls = line.messages
    .filter(({ T, name = "" }) => T === "ToolResponse" && !isPolicySearch(name))
    .map(({ name = "", content = "" }): RecordedCall => ({ tool: name, ok: succeeded(content), changes: [] }));
  const broken = line.is_system_error || !test || test.is_system_error;
  const said = z.object({ message: z.string() }).safeParse(metadata.error).data?.message;
  const rubric = /^AssertionError: Rubric yesno failed: (.*)/m.exec(test?.tb ?? "")?.[1];
  return {
    id: `${uid}#${(metadata.repetition ?? 0) + 1}`,
    task: uid,
    domain:
      Object.entries(DOMAIN_OF_SCENARIO).find(([scenario]) => uid.startsWith(scenario))?.[1] ??
      (uid.split(/\.py:/)[0] as string),
    outcome: broken ? "error" : test.result ? "pass" : "fail",
    error: broken ? { source: "unknown", message: said ?? "the test gave no result" } : undefined,
    // The state is checked before the rubrics.
    official: broken ? undefined : { pass: test.result || rubric !== undefined },
    ending: ENDINGS[line.finish_reason ?? ""] ?? "done",
    calls,
    findings: [...(test?.tb ?? "").matchAll(DIFFERENCE)].flatMap(([, path = "", type = ""]) =>
      type === "length mismatch" && !path.includes("[")
        ? []
        : { kind: kindOf(path, type), message: `${path}: ${type}` },
    ),
    rubrics: rubric === undefined ? [] : [{ question: rubric, pass: false }],
    wrote: calls.some(({ tool, ok }) => ok && (WRITES.test(tool) || !READS.test(tool))),
    realDate: false,
    conversation: [],
    usage: (line.usage ?? []).map((used) => ({
      role: "agent",
      model,
      inputTokens: used.input_tokens,
      cachedInputTokens: used.input_tokens_details?.cached_tokens ?? 0,
      outputTokens: used.output_tokens,
    })),
  };
}

function succeeded(content: string): boolean {
  return !content.startsWith("Error") && toolOutcome(content).ok;
}

function kindOf(path: string, type: string): FindingKind {
  if (!/^\w+\[\d+\]$/.test(path)) return "wrong_value";
  return type.startsWith("missing in result") ? "missing_effect" : "extra_effect";
}
