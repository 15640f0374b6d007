import { types } from "node:util";
import type { Json } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";

export type Isolation = "read committed" | "repeatable read" | "serializable";

/** What a dry run did, before it was rolled back. */
export interface Preview {
  tool: string;
  args: Json | undefined;
  changes: RowChange[];
  /** The same for two dry runs that make the same change. */
  digest: string;
}

export interface GateOptions<Params extends unknown[] = unknown[]> {
  /** Judges the call's row changes before they commit. With "shadow" they commit anyway, and the findings are recorded. */
  gate?: boolean | "shadow";
  /** Commits a call that cannot be judged. Default: it is refused. A call that needs approval never commits so. */
  failOpen?: boolean;
  /** Every call needs consent: that of this function, or with `true` that of an approver at the monitor. It implies `gate`. */
  approve?: boolean | ((preview: Preview) => boolean | PromiseLike<boolean>);
  /** Rejects with WritePending where it would wait for the monitor's approver. */
  pause?: boolean;
  /** Hears of each approval that the call starts to wait for, such as to tell the user. */
  onWaiting?(approval: { id: string; url?: string; expiresAtMs: number }): void;
  /** How long an approval lasts, if that is less than the monitor allows. */
  expiresInMs?: number;
  /** What makes a call the same one after a restart. Default: the model's id for the call, where a framework passes it. */
  key?(...params: Params): string | undefined;
  /** Columns that the tool fills with a new value on every try, as `table.column`. */
  generated?: string[];
  /** Of the call's transaction. Default: what its first statement asks for, else the database's. */
  isolation?: Isolation;
  /** How long each of the gate's own steps may take. Default: 5 seconds. */
  timeoutMs?: number;
}

/** Weakest first. */
export const LEVELS: Isolation[] = ["read committed", "repeatable read", "serializable"];

/** Whether the tool is gated. A slip in these options would leave it unguarded, so that throws. */
export function checkGateOptions(tool: string, options: Omit<GateOptions, "key">, body: unknown): boolean {
  const { gate, approve, isolation, timeoutMs = 1, expiresInMs = 1 } = options;
  const demand = (holds: boolean, what: string): void => {
    if (!holds) throw new TypeError(`writewatch: tool ${tool}: ${what}.`);
  };
  demand([undefined, true, false, "shadow"].includes(gate), '`gate` must be true, false or "shadow"');
  demand(["undefined", "boolean", "function"].includes(typeof approve), "`approve` must be true or a function");
  if (!gate && !approve) return false;
  demand(gate !== false, "`approve` needs the gate, which is switched off");
  demand(!isolation || LEVELS.includes(isolation), `\`isolation\` must be one of: ${LEVELS.join(", ")}`);
  for (const [name, ms] of Object.entries({ timeoutMs, expiresInMs }))
    demand(Number.isInteger(ms) && ms > 0, `\`${name}\` must be a whole number above 0`);
  demand(!types.isGeneratorFunction(body), "a generator cannot be gated, since it answers before it is judged");
  return true;
}
