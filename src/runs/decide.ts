// Calls the judge, and fetches the rows that it asks for.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { LookupQuery } from "../capture/sources.js";
import { type Judged, judge } from "../judge/judge.js";
import { messageOf } from "../model/errors.js";
import type { Evidence, Lookup, LookupRequest } from "../model/evidence.js";
import type { Verdict } from "../model/verdict.js";
import type { RuleSet } from "../rules/rule-set.js";
import type { Monitor } from "../service/monitor.js";
import { nameInSource } from "./table-names.js";

/** Each round follows one hop of a chain of lookups, or one branch that an earlier answer opened. */
const MAX_ROUNDS = 32;
const TURN_MS = 20;

export interface Question {
  /** Its lookups are added to. */
  evidence: Evidence;
  rules: RuleSet;
  sources: string[];
  schema?: string;
}

export interface Decision {
  verdict: Verdict;
  /** A source did not answer a lookup, and a later try may do better. */
  interrupted: boolean;
}

export async function decide(monitor: Monitor, questions: Question[]): Promise<Decision[]> {
  const decisions = new Map<Question, Decision>();
  const interrupted = new Set<Question>();
  let open = questions;
  for (let round = 1; open.length > 0; round++) {
    const asked: { question: Question; request: LookupRequest }[] = [];
    let turnStart = performance.now();
    for (const question of open) {
      const { verdict, needs } = judgeSafely(monitor, question);
      decisions.set(question, { verdict, interrupted: interrupted.has(question) });
      if (round < MAX_ROUNDS) for (const request of needs) asked.push({ question, request });
      if (performance.now() - turnStart < TURN_MS) continue;
      await nextTurn();
      turnStart = performance.now();
    }
    open = [...new Set(asked.map(({ question }) => question))];
    if (open.length === 0) break;
    const answers = await monitor.sources.lookup(asked.map(queryOf)).catch((error): Lookup[] => {
      monitor.log.warn({ err: error }, "a lookup failed");
      for (const question of open) interrupted.add(question);
      return asked.map(({ request }) => ({ ...request, error: `the source did not answer: ${messageOf(error)}` }));
    });
    for (const [index, { question, request }] of asked.entries()) {
      question.evidence.lookups.push({ ...answers[index], ...request });
    }
  }
  return questions.map((question) => decisions.get(question) as Decision);
}

function queryOf({ question, request }: { question: Question; request: LookupRequest }): LookupQuery {
  const { evidence, sources, schema } = question;
  const inSource = <T extends { table: string }>(item: T): T => ({ ...item, table: nameInSource(item.table, schema) });
  const changes = schema ? evidence.changes.map(inSource) : evidence.changes;
  return {
    request: inSource(request),
    sources,
    run: { startMs: evidence.run.startMs, endMs: evidence.run.endMs, changes },
  };
}

/** A fault in the judge leaves one run `inconclusive`, and must not stop the queue. */
function judgeSafely({ log }: Monitor, { evidence, rules }: Question): Judged {
  try {
    return judge(evidence, rules);
  } catch (err) {
    log.error({ err, run: evidence.run.id }, "the judge failed");
    evidence.coverage.gaps.push(`The judge failed on this run's evidence, which was set aside: ${messageOf(err)}.`);
    Object.assign(evidence, { calls: [], changes: [], lookups: [], expectation: undefined });
    return judge(evidence, rules);
  }
}
