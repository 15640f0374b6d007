// Notes which runs to learn from, as their verdicts are committed. Under steady traffic that is almost none.
import { LRUCache } from "lru-cache";
import { PRODUCTION } from "../model/scope.js";
import type { VerdictEvent } from "../model/verdict.js";
import { label } from "../store/db.js";
import { type Candidate, FIRST_RUNS, LATEST_RUNS } from "./sql/sample.js";

/** Once a node has taken a sample's worth of a tool's runs, it takes one this often. */
const TAKE_EVERY_MS = 5000;
/** A tool that comes back after this long counts as new. What was learned of it may have expired. */
const FORGET_AFTER_MS = 3_600_000;
const MAX_TOOLS_OF_A_RUN = 100;

export class Candidates {
  /** By agent, version and tool, so that a deploy is learned as promptly as a new agent. */
  private readonly taken = new LRUCache<string, { count: number; lastMs: number }>({
    max: 20_000,
    ttl: FORGET_AFTER_MS,
  });

  among(events: VerdictEvent[]): Candidate[] {
    return events
      .filter(({ scope, verdict }) => scope === PRODUCTION && !["pending", "fail"].includes(verdict.verdict))
      .filter(({ rejudged, previous }) => !rejudged || previous === "fail")
      .flatMap((event) => (event.tools ?? []).slice(0, MAX_TOOLS_OF_A_RUN).flatMap((tool) => this.take(event, tool)));
  }

  private take({ agent, agentVersion, runPk, verdict }: VerdictEvent, tool: string): Candidate[] {
    const key = JSON.stringify([agent, agentVersion, tool]);
    const { count = 0, lastMs = 0 } = this.taken.get(key) ?? {};
    const isNew = count < FIRST_RUNS + LATEST_RUNS;
    if (!isNew && Date.now() - lastMs < TAKE_EVERY_MS) return [];
    this.taken.set(key, { count: count + 1, lastMs: Date.now() });
    // A run that breaks a learned contract may be the first after a deploy that kept its version.
    const breaks = verdict.findings.some(
      ({ rule, tool: blamed }) => rule.startsWith("learned.") && label(blamed ?? "") === tool,
    );
    return [{ agent, tool, runPk, urgent: isNew || breaks }];
  }
}
