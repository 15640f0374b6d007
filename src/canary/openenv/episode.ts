// One task in ThinkingBox's OpenEnv environment, from its reset to its reward.
import pLimit from "p-limit";
import { z } from "zod";
import { isRow, type Json, Row } from "../../lib/json.js";
import { describeIssue } from "../../lib/yaml.js";
import type { RecordedCall } from "../../packs/format.js";
import { isPolicySearch } from "../benchmark.js";
import { NOT_AN_OBJECT, type Tool, toolOutcome } from "../sandbox/session.js";
import { type ErrorSource, SystemError } from "../system-error.js";
import type { Ask } from "./connection.js";

const Step = z.object({
  reward: z.number().nullish(),
  done: z.boolean().default(false),
  observation: z.object({
    kind: z.string(),
    task: z.string().nullish(),
    system_instructions: z.string().nullish(),
    bot_instructions: z.string().nullish(),
    tools: z.array(z.object({ name: z.string(), description: z.string(), input_schema: Row })).nullish(),
    tool_results: z.array(z.object({ content: z.string(), tool_error: z.string().nullish() })).nullish(),
    user_message: z.string().nullish(),
    finish_reason: z.string().nullish(),
    system_error: z.boolean().default(false),
    test_summary: z.object({ graded: z.boolean().optional() }).nullish(),
    error: z.string().nullish(),
  }),
});
type Observation = z.infer<typeof Step>["observation"];

export interface Grade {
  /** 1 for a pass, 0 for a failure. */
  reward: number;
  /** Why the episode ended, in the environment's words. */
  reason: string;
}

/** The environment names the stage that failed. It asks the judge's model in the stage `evaluator`. */
function sourceOf(error: string): ErrorSource {
  if (error.includes("during user_simulator")) return "user";
  return error.includes("during evaluator") ? "judge" : "sandbox";
}

export class Episode {
  readonly calls: RecordedCall[] = [];
  /** Set by the step that ends the episode. */
  private grade: Grade | undefined;
  private steps = 0;
  private readonly inTurn = pLimit(1);

  constructor(private readonly ask: Ask) {}

  /** `task` is the benchmark's id: `file.py:function`. */
  async reset(task: string): Promise<{ instructions: string; tools: Tool[]; opening: string }> {
    const seen = this.read(await this.ask("reset", { test_uid: task }));
    const tools = seen.tools ?? (await this.step({ type: "list_tools" }))?.tools;
    if (!seen.task || !tools) throw new SystemError("sandbox", "the environment gave no task, or no tools");
    return {
      instructions: [seen.system_instructions, seen.bot_instructions].filter(Boolean).join("\n\n"),
      tools: tools.map(({ input_schema, ...tool }) => ({ ...tool, inputSchema: input_schema })),
      opening: seen.task,
    };
  }

  /** The tool's text, or undefined if the call ended the episode. */
  async call(tool: string, args: Json): Promise<{ ok: boolean; text: string } | undefined> {
    // Only a batch can carry a call whose arguments could not be read.
    const given = isRow(args) ? { arguments: args } : { parse_error: NOT_AN_OBJECT };
    const call = { name: tool, call_id: `call_${++this.steps}`, ...given };
    const seen = await this.step({ type: "call_tool", parallel_tool_calls: [call] });
    if (!seen) return undefined;
    const [result] = seen.tool_results ?? [];
    if (!result) throw new SystemError("sandbox", `the environment answered a call with "${seen.kind}", and no result`);
    const outcome = result.tool_error ? { ok: false, error: result.content } : toolOutcome(result.content);
    if (!isPolicySearch(tool)) this.calls.push({ tool, args, ...outcome, changes: [] });
    return { ok: outcome.ok, text: result.content };
  }

  /** The simulated user's answer, or undefined if the message ended the episode. */
  async say(content: string): Promise<string | undefined> {
    const seen = await this.step({ type: "submit_message", content });
    if (!seen || typeof seen.user_message === "string") return seen?.user_message ?? undefined;
    throw new SystemError("sandbox", `the environment answered a message with "${seen.kind}", and no user's message`);
  }

  /** Ends the episode, if it is not over, and has it graded as it stands. */
  async finish(): Promise<Grade> {
    await this.step({ type: "_finish", reason: "harness" });
    if (!this.grade) throw new SystemError("sandbox", "the environment would not end the episode");
    return this.grade;
  }

  /** Undefined once the episode is over. */
  private step(action: object): Promise<Observation | undefined> {
    return this.inTurn(async () => {
      const seen = this.grade ? undefined : this.read(await this.ask("step", action));
      return this.grade ? undefined : seen;
    });
  }

  private read(data: unknown): Observation {
    const parsed = Step.safeParse(data);
    if (!parsed.success) {
      const why = parsed.error.issues.slice(0, 3).map(describeIssue).join("; ");
      throw new SystemError("sandbox", `the environment's observation is not ThinkingBox's: ${why}`);
    }
    const { observation, reward, done } = parsed.data;
    // Its own failures come with a reward of 0, which says nothing about the agent.
    if (observation.system_error || observation.kind === "error") {
      const said = observation.error?.slice(0, 500) ?? "it gave no reason";
      throw new SystemError(sourceOf(said), `the environment failed: ${said}`);
    }
    if (!done) return observation;
    if (typeof reward !== "number" || observation.test_summary?.graded === false) {
      throw new SystemError("sandbox", "the environment ended the episode, and did not grade it");
    }
    this.grade = { reward, reason: observation.finish_reason ?? "done" };
    return observation;
  }
}
