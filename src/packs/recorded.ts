// Judges a run that was recorded in a pack, with no database.

import { judge } from "../engine/judge/judge.js";
import { applyChanges, rowSelector } from "../engine/judge/rows.js";
import { compileRules, type RuleSet } from "../engine/rules/rule-set.js";
import { InputError } from "../lib/errors.js";
import type { Json, Row } from "../lib/json.js";
import type { Call } from "../model/call.js";
import type { RowChange, RunChange } from "../model/change.js";
import type { Evidence, Lookup, LookupRequest } from "../model/evidence.js";
import type { Verdict } from "../model/verdict.js";
import { argumentPaths } from "./arguments.js";
import type { Domain, RecordedRun, Task } from "./format.js";
import { answerKey, domainOf, type Pack, startingRows, taskOf } from "./pack.js";

const BUILT_INS_ALONE = compileRules([]);

/** A recorded run is complete, and has no clock: its calls stand a millisecond apart, from 1970. */
export function recordedEvidence(
  run: Pick<RecordedRun, "id" | "calls" | "reply" | "messages" | "effectsHidden">,
  agent: string,
): Evidence {
  if (run.effectsHidden) throw new InputError(`run "${run.id}" cannot be judged: OpenEnv hid the rows that it changed`);
  const calls = run.calls.map(({ tool, args, ok, result, error }, index): Call => {
    const failure = typeof error === "string" ? error : JSON.stringify(error ?? "failed");
    const outcome = ok ? { result } : { error: failure };
    return { id: `call-${index + 1}`, tool, args, ok, ...outcome, startMs: index, endMs: index + 1, marked: true };
  });
  const changes = run.calls
    .flatMap((call, index) => call.changes.map((change) => ({ change, index })))
    .map(({ change, index }, place): RunChange => {
      const position = String(place).padStart(8, "0");
      return { ...change, source: "recorded", position, committedAtMs: index, call: `call-${index + 1}` };
    });
  const reply = run.reply ?? run.messages?.findLast(({ role }) => role === "assistant")?.text;
  return {
    run: { id: run.id, agent, startMs: 0, endMs: calls.length, ending: "signalled", failed: false, reply },
    calls,
    changes,
    lookups: [],
    coverage: { tables: "all", seenThroughMs: Number.MAX_SAFE_INTEGER, markedTools: [], gaps: [] },
    ...(run.messages?.length ? { messages: run.messages } : {}),
  };
}

const declaredArguments = new WeakMap<Domain, Record<string, string[]>>();

/** By tool, the arguments that its input schema declares. A tool whose schema leaves some open is left out. */
function argumentsOf(domain: Domain): Record<string, string[]> {
  const known =
    declaredArguments.get(domain) ??
    Object.fromEntries(
      domain.tools.flatMap(({ name, inputSchema }) => {
        const paths = inputSchema && argumentPaths(inputSchema);
        return paths ? [[name, paths]] : [];
      }),
    );
  declaredArguments.set(domain, known);
  return known;
}

/** Answers lookups from a task's starting rows and a run's changes. */
export function recordedLookups(
  domain: Domain,
  task: Task,
  changes: readonly RowChange[],
): (request: LookupRequest) => Lookup {
  const selectors = new Map<string, ReturnType<typeof rowSelector>>();
  return (request) => {
    const { table, where, at } = request;
    if (!Object.hasOwn(domain.tables, table)) return { ...request, error: `the pack has no table ${table}` };
    const start = rowsAtStart(domain, task, table);
    const state = `${at === "start"} ${table}`;
    const select = selectors.get(state) ?? rowSelector(at === "start" ? start : applyChanges(start, table, changes));
    selectors.set(state, select);
    return { ...request, rows: inKeyOrder([...select(where)], domain.tables[table]?.key ?? []) };
  };
}

const startingTables = new WeakMap<Task, Map<string, Row[]>>();

function rowsAtStart(domain: Domain, task: Task, table: string): Row[] {
  const tables = startingTables.get(task) ?? new Map<string, Row[]>();
  startingTables.set(task, tables);
  const known = tables.get(table);
  if (known) return known;
  const schema = domain.tables[table]?.schema;
  const rows = startingRows(domain, task, table);
  // A recorded row is whole, so a column that it leaves out is NULL.
  const columns = [schema?.properties ?? {}, ...rows].flatMap((row) => Object.keys(row));
  const blank: Record<string, Json> = Object.fromEntries(columns.map((column) => [column, null]));
  const whole = rows.map((row) => ({ ...blank, ...row }));
  tables.set(table, whole);
  return whole;
}

export function inKeyOrder(rows: Row[], key: string[]): Row[] {
  return rows.sort((a, b) => {
    const column = key.find((name) => a[name] !== b[name]);
    return column === undefined ? 0 : (a[column] ?? "") < (b[column] ?? "") ? -1 : 1;
  });
}

/** By the task's answer key, or by rules alone. The evidence holds every lookup that the verdict rests on. */
export function judgeRecorded(
  pack: Pack,
  run: RecordedRun,
  by: RuleSet | "answer-key",
): { verdict: Verdict; evidence: Evidence } {
  const task = taskOf(pack, run);
  const domain = domainOf(pack, task);
  const evidence = recordedEvidence(run, task.domain);
  evidence.coverage.arguments = argumentsOf(domain);
  if (by === "answer-key") evidence.expectation = answerKey(domain, task);
  const lookUp = recordedLookups(domain, task, evidence.changes);
  const lookups: Lookup[] = [];
  const { verdict } = judge(evidence, by === "answer-key" ? BUILT_INS_ALONE : by, (request) => {
    const lookup = lookUp(request);
    lookups.push(lookup);
    return lookup;
  });
  return { verdict, evidence: { ...evidence, lookups } };
}
