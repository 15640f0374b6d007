// What a process remembers of a run's earlier calls, for the rules that read them.

import type { Call } from "../../model/call.js";
import type { RunChange } from "../../model/change.js";

/** A call as its span has it. Its texts are parsed only once a gated call needs them. */
export interface CallRecord extends Omit<Call, "args" | "result"> {
  argsText?: string;
  resultText?: string;
}

const MAX_RUNS = 1000;
/** The monitor cuts a conversation that has gone quiet into episodes. */
const MAX_IDLE_MS = 30 * 60_000;
const MAX_CHARS = 4 * 1024 * 1024;
const MAX_CALLS = 1000;

export class History {
  calls: CallRecord[] = [];
  /** Of the gated calls. */
  changes: RunChange[] = [];
  /** The span id of every call that has started here. */
  readonly started = new Set<string>();
  /** The run has made calls that are not here. Undefined until that has been asked. */
  resumed: boolean | undefined;
  usedAtMs = Date.now();
  private chars = 0;

  constructor(readonly startMs: number) {}

  add(call: CallRecord, changes: RunChange[] = []): void {
    this.usedAtMs = Date.now();
    this.chars += (call.argsText?.length ?? 0) + (call.resultText?.length ?? 0) + JSON.stringify(changes).length;
    if (this.chars > MAX_CHARS || this.calls.length >= MAX_CALLS) {
      [this.calls, this.changes, this.chars, this.resumed] = [[], [], 0, true];
      this.started.clear();
      return;
    }
    this.calls.splice(this.calls.findLastIndex(({ startMs }) => startMs <= call.startMs) + 1, 0, call);
    this.changes = this.changes.concat(changes);
  }
}

/** The histories of the runs that the application has named, since they may go on in another `watch.run`. */
export class Histories {
  private readonly byRun = new Map<string, History>();

  of(agent: string, run: string, startMs: number): History {
    const key = JSON.stringify([agent, run]);
    const kept = this.byRun.get(key);
    const history = kept && Date.now() - kept.usedAtMs < MAX_IDLE_MS ? kept : new History(startMs);
    this.byRun.delete(key);
    this.byRun.set(key, history);
    const [oldest] = this.byRun.keys();
    if (oldest && this.byRun.size > MAX_RUNS) this.byRun.delete(oldest);
    return history;
  }
}
