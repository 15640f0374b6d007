import type { RecordedRun } from "../../packs/format.js";
import type { Attempt } from "./attempt.js";
import type { Scene } from "./conversation.js";
import type { Means } from "./model.js";

/** One attempt, as a venue is handed it. */
export interface Visit {
  reference: RecordedRun;
  /** The venue writes the calls and the verdicts into it. */
  attempt: Attempt;
  means: Means;
  /** Lets the agent work until the conversation ends. */
  converse(scene: Scene): Promise<void>;
}

/** Where attempts are played: it has the tools, the user and the judge. */
export interface Venue {
  /** Throws unless attempts can begin. */
  checkReady?(signal: AbortSignal): Promise<void>;
  /** Says whether the attempt passed. */
  play(visit: Visit): Promise<boolean>;
}
