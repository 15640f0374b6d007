// Joins a run's calls to its changes. No I/O.

import type { MarkedChange } from "../evidence/changes.js";
import { conversationOf } from "../intake/conversation.js";
import { canonicalJson } from "../lib/json.js";
import type { Call } from "../model/call.js";
import type { RunChange } from "../model/change.js";
import { SNAPSHOTS } from "../model/change.js";
import type { ChangeCount, Evidence, RunFacts } from "../model/evidence.js";
import type { Expectation } from "../model/expectation.js";
import type { TracePart } from "../model/span.js";
import { emptyPart } from "./parts.js";

/** All that is stored of one trace. */
export interface TraceEvidence {
  traceId: string;
  parts: TracePart[];
  changes: MarkedChange[];
}

export interface Assembled {
  facts: Omit<RunFacts, "ending">;
  parts: TracePart[];
  calls: Call[];
  /** Tables are named as their sources name them. */
  changes: RunChange[];
  expectation?: Expectation;
  conversation?: Pick<Evidence, "messages" | "messagesCut">;
  /** Set where the run is too large, and its changes were not read. */
  changeCounts?: ChangeCount[];
  gaps: string[];
  /** A span or a snapshot is known to be outstanding. */
  incomplete: boolean;
}

/** Undefined when the traces hold nothing of this run, as when a late span has just given them another name. */
export function assemble(run: { id: string; name: string }, traces: TraceEvidence[]): Assembled | undefined {
  const parts: TracePart[] = [];
  const changes: RunChange[] = [];
  for (const trace of traces) {
    const [first] = trace.changes;
    const all = trace.parts.length === 0 && first ? [emptyPart(trace.traceId, first.committedAtMs)] : trace.parts;
    const own = all.filter(({ name }) => name === run.name);
    parts.push(...own);
    for (const { marker, ...change } of trace.changes) {
      const owner = ownersOf(marker.spanId, all).find((part) => own.includes(part));
      if (owner) changes.push({ ...change, call: owner.callOfSpan.get(marker.spanId) ?? null });
    }
  }
  parts.sort((a, b) => a.startMs - b.startMs || compareText(a.traceId, b.traceId));
  const [first, last] = [parts[0], parts.at(-1)];
  if (!first || !last) return undefined;

  changes.sort((a, b) => compareText(a.source, b.source) || compareText(a.position, b.position));
  const calls = parts.flatMap((part) => part.calls).sort((a, b) => a.startMs - b.startMs);
  const missingCalls = parts.flatMap((part) => part.end?.calls.filter((id) => !part.callOfSpan.has(id)) ?? []);
  const snapshotGaps = calls.flatMap((call) => missingSnapshots(call, changes));
  const latest = <K extends keyof TracePart>(key: K): TracePart[K] | undefined =>
    parts.findLast((part) => part[key])?.[key];
  return {
    facts: {
      id: run.id,
      agent: first.agent,
      agentVersion: latest("agentVersion"),
      schema: latest("schema"),
      startMs: first.startMs,
      endMs: parts.reduce((end, part) => Math.max(end, part.endMs), 0),
      failed: last.failed,
      reply: latest("reply"),
      missingCalls: missingCalls.length > 0 ? missingCalls : undefined,
    },
    parts,
    calls,
    changes: changes.filter((change) => !isSnapshotOfNothing(change)),
    conversation: conversationOf(parts, calls),
    expectation: latest("expectation"),
    gaps: [...parts.flatMap((part) => part.gaps ?? []), ...snapshotGaps],
    incomplete: missingCalls.length > 0 || snapshotGaps.length > 0 || changes.some(({ call }) => call === null),
  };
}

/** The parts that a write may belong to. While its span is missing, that can be several. */
function ownersOf(spanId: string, parts: TracePart[]): TracePart[] {
  if (parts.length === 1) return parts;
  const owner =
    parts.find((part) => part.callOfSpan.has(spanId)) ?? parts.find((part) => part.end?.calls.includes(spanId));
  if (owner) return [owner];
  const open = parts.filter((part) => !part.end);
  return open.length > 0 ? open : parts;
}

function missingSnapshots(call: Call, changes: RunChange[]): string[] {
  if (!call.snapshots) return [];
  const arrived = changes.filter((change) => change.source === SNAPSHOTS && change.call === call.id).length;
  const missing = call.snapshots.length - arrived;
  return missing > 0 ? [`${missing} of the ${call.snapshots.length} snapshots of ${call.tool} did not arrive.`] : [];
}

/** Such a snapshot shows that the record was looked at, and is no change. */
function isSnapshotOfNothing({ source, before, after }: RunChange): boolean {
  return source === SNAPSHOTS && canonicalJson(before) === canonicalJson(after);
}

function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
