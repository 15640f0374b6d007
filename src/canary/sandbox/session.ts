import { randomUUID } from "node:crypto";
import { z } from "zod";
import { isRow, type Json, parseJson, type Row } from "../../lib/json.js";
import type { RecordedCall } from "../../packs/format.js";
import { isPolicySearch } from "../benchmark.js";
import { SystemError } from "../system-error.js";
import { askProxy, type SandboxAddress, TOOL_TIMEOUT_SECONDS } from "./proxy.js";
import { changesBetween, type State } from "./state.js";

// The whole database comes back after every call, so its rows are taken on trust.
const WholeState = z.record(z.string(), z.custom<Row[]>(Array.isArray));

const Effects = z.object({
  initial_db_state: WholeState,
  result_db_state: WholeState,
  golden_db_state: WholeState,
  result_db_hash: z.string(),
  golden_db_hash: z.string(),
  diff: z.custom<Json>(),
});
export type Effects = z.infer<typeof Effects>;

const ToolList = z.object({
  tools: z.record(
    z.string(),
    z.object({ description: z.string().nullish(), inputSchema: z.custom<Row>(isRow as never) }),
  ),
});

export const NOT_AN_OBJECT = "The arguments must be a JSON object";

export interface Tool {
  name: string;
  description: string;
  inputSchema: Row;
}

export interface SessionPlan {
  scenario: string;
  /** What the scenario's server is started with: `data_patch`, `golden_test_case`, `sources`. */
  config: Record<string, unknown>;
  tools: string[];
  keyColumns(table: string): string[];
}

/** One fresh copy of a scenario's tools and database. */
export class Session {
  readonly calls: RecordedCall[] = [];
  private readonly id = randomUUID();
  private latest: Effects | undefined;
  private queue: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly sandbox: SandboxAddress,
    private readonly plan: SessionPlan,
  ) {}

  static async with<T>(sandbox: SandboxAddress, plan: SessionPlan, work: (session: Session) => Promise<T>): Promise<T> {
    const session = new Session(sandbox, plan);
    await session.ask("/session_create", {
      server_config: { [plan.scenario]: plan.config },
      available_tools: plan.tools,
      timeout: TOOL_TIMEOUT_SECONDS,
    });
    try {
      return await work(session);
    } finally {
      // The result stands whether or not the proxy could clean up.
      await session.queue.then(() => session.ask("/session_destroy")).catch(() => {});
    }
  }

  async tools(): Promise<Tool[]> {
    const { tools } = this.parse(ToolList, await this.ask("/list_tools"), "list of tools");
    return Object.entries(tools).map(([name, tool]) => ({ name, ...tool, description: tool.description ?? "" }));
  }

  /** Makes a call, records it with the rows that it changed, and gives the tool's text. Calls take turns. */
  call(tool: string, args: Json): Promise<{ ok: boolean; text: string }> {
    const reply = this.queue.then(() => this.callNow(tool, args));
    this.queue = reply.catch(() => {});
    return reply;
  }

  /** The states and the sandbox's own verdict, as of the last call. */
  async effects(): Promise<Effects> {
    await this.queue;
    return this.latest ?? this.readEffects();
  }

  changesBetween(from: State, to: State): RecordedCall["changes"] {
    return changesBetween(from, to, this.plan.keyColumns);
  }

  private async callNow(tool: string, args: Json): Promise<{ ok: boolean; text: string }> {
    // The proxy also has tools that show the answer, so only the scenario's own are passed on.
    const known = this.plan.tools.includes(tool);
    if (!known || !isRow(args)) {
      const error = known ? NOT_AN_OBJECT : `There is no tool named ${tool}`;
      this.calls.push({ tool, args, ok: false, error, changes: [] });
      return { ok: false, text: JSON.stringify({ error, tool }) };
    }
    const text = String(await this.ask("/call_tool", { tool_name: tool, arguments: args }));
    const outcome = toolOutcome(text);
    if (!isPolicySearch(tool)) {
      const before = this.latest?.result_db_state;
      const { initial_db_state, result_db_state } = await this.readEffects();
      const changes = this.changesBetween(before ?? initial_db_state, result_db_state);
      this.calls.push({ tool, args, ...outcome, changes });
    }
    return { ok: outcome.ok, text };
  }

  private async readEffects(): Promise<Effects> {
    const all = await this.ask("/get_effects");
    this.latest = this.parse(Effects, isRow(all) ? all[this.plan.scenario] : all, "state");
    return this.latest;
  }

  private parse<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
    const parsed = schema.safeParse(value);
    if (parsed.success) return parsed.data;
    throw new SystemError("sandbox", `the sandbox gave no ${what}, but: ${JSON.stringify(value)?.slice(0, 300)}`);
  }

  private ask(path: string, body: object = {}): Promise<Json> {
    return askProxy(this.sandbox, path, { session_id: this.id, ...body });
  }
}

/** A failed tool answers as usual, with the text `{"error": ..., "tool": ...}`. */
export function toolOutcome(text: string): Pick<RecordedCall, "ok" | "result" | "error"> {
  let result: Json;
  try {
    result = parseJson(text);
  } catch {
    return { ok: true, result: text };
  }
  return isRow(result) && "error" in result && "tool" in result
    ? { ok: false, error: result.error }
    : { ok: true, result };
}
