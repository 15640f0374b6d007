import type { RunFacts } from "../model/evidence.js";
import type { RunSize } from "../store/runs.js";
import type { Assembled } from "./assemble.js";
import type { RunSettings } from "./settings.js";

export interface Ending {
  ending: RunFacts["ending"];
  /** When an open run will have ended, if nothing more arrives. */
  atMs?: number;
}

/** Whether a run is over at `nowMs`. All times are the store's, so an agent's wrong clock ends no run early. */
export function endingOf(
  { parts, incomplete }: Pick<Assembled, "parts" | "incomplete">,
  size: Pick<RunSize, "lastSpanAtMs" | "lastChangeAtMs">,
  nowMs: number,
  { grace, quiet }: RunSettings,
): Ending {
  const signalled = parts.every((part) => part.end);
  if (signalled && !incomplete) return { ending: "signalled" };
  const turnsAreOver = parts.every((part) => part.end || (part.agentEnded && part.namedBy !== "conversation"));
  // A write with no span may be a call in progress.
  const lastHeardMs = incomplete ? Math.max(size.lastSpanAtMs, size.lastChangeAtMs) : size.lastSpanAtMs;
  const atMs = lastHeardMs + (turnsAreOver ? Math.min(grace, quiet) : quiet);
  if (nowMs < atMs) return { ending: "open", atMs };
  return { ending: signalled ? "signalled" : "assumed" };
}
