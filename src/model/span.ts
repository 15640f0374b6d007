import type { Json } from "../lib/json.js";
import type { Call } from "./call.js";
import type { Expectation } from "./expectation.js";
import type { Talk } from "./message.js";

/** What is kept of one span, whatever its dialect. Ids are lower-case hex. */
export interface Span {
  traceId: string;
  spanId: string;
  parentId?: string;
  /** The span that stands for this one in the application's own tracing. What lies under it lies under this one. */
  standInId?: string;
  startMs: number;
  endMs: number;
  service?: string;
  runId?: string;
  conversationId?: string;
  agent?: string;
  agentVersion?: string;
  /** The database schema that this run's tables live in, where it is not `public`. */
  schema?: string;
  /** The run will ask for its verdict before it ends, and may then put its writes right. */
  verifies?: boolean;
  failed?: boolean;
  /** The span covers an agent's whole turn. */
  isAgent?: boolean;
  /** The span is one request to a model. */
  isModel?: boolean;
  reply?: string;
  talk?: Talk;
  /** The names of the tools that were on offer. */
  offers?: string[];
  call?: Omit<Call, "id" | "traceId" | "answerId" | "startMs" | "endMs">;
  /** How a call ended whose own span does not say: the one with this id, else that of this span's parent. */
  outcome?: Pick<Call, "toolCallId" | "paused" | "error">;
  /** Who reported the call. One call can have a span from each layer, and never two from the same. */
  layer?: string;
  /** What the call's span lost, and an announcement can give back: the tool's name, or the key of a lone argument. */
  lacks?: "name" | "key";
  /** Calls that this span describes for another span, which lacks their name, id or arguments. */
  announces?: Announcement[];
  /** Shared by a call and its announcement where a dialect leaves them in traces of their own. */
  link?: string;
  /** Set where this stands for log records. Its parent is the span that they were emitted under. */
  logged?: Logged;
  /** The end signal: the span ids of all the run's calls. */
  end?: { calls: string[] };
  expectation?: Expectation;
  /** Evidence that the span carried and that could not be read. Each is a sentence. */
  gaps?: string[];
}

/** What a stretch of GenAI log events says of tools. Their messages are the span's `talk`. */
export interface Logged {
  uses: LoggedUse[];
  /** How many tool calls the history in them holds, and how many the answer. */
  calls: { input: number; output: number };
  /** By the monitor's clock. It orders records that were sent apart and bear the same time. */
  receivedMs: number;
}

/** A call's arguments or its result, as a model gave or was given them. */
export interface LoggedUse extends Pick<Call, "toolCallId" | "args" | "result" | "error"> {
  /** Its value is absent where it was not recorded, or is over a limit. */
  side: "args" | "result";
  tool?: string;
  atMs: number;
  /** It is in the model's answer, so the call comes after it. */
  asked?: boolean;
}

export interface Announcement {
  toolCallId?: string;
  tool: string;
  args?: Json;
}

export type TalkingSpan = Pick<Span, "traceId" | "startMs" | "endMs" | "isModel"> & { talk: Talk };

/** The share of one trace that belongs to one run. */
export interface TracePart {
  traceId: string;
  name: string;
  namedBy: "run" | "conversation" | "trace";
  agent: string;
  agentVersion?: string;
  schema?: string;
  startMs: number;
  endMs: number;
  calls: Call[];
  /** Every span of this part, with the id of the call that it is or lies under, else null. */
  callOfSpan: Map<string, string | null>;
  /** The outermost agent span has arrived. */
  agentEnded: boolean;
  end?: { calls: string[] };
  verifies?: boolean;
  failed: boolean;
  reply?: string;
  /** The spans that show the agent's conversation with its user. */
  talks?: TalkingSpan[];
  /** Every tool that one of its spans had on offer. */
  offers?: string[];
  expectation?: Expectation;
  /** Evidence that could not be read, such as a broken expectation. It belongs in the run's coverage gaps. */
  gaps?: string[];
}
