import type { Call } from "./call.js";
import type { Expectation } from "./expectation.js";
import type { Json } from "./json.js";

/** What is kept of one span, whatever its dialect. Ids are lower-case hex. */
export interface Span {
  traceId: string;
  spanId: string;
  parentId?: string;
  startMs: number;
  endMs: number;
  service?: string;
  runId?: string;
  conversationId?: string;
  agent?: string;
  agentVersion?: string;
  /** The database schema that this run's tables live in, where it is not `public`. */
  schema?: string;
  failed?: boolean;
  /** The span covers an agent's whole turn. */
  isAgent?: boolean;
  reply?: string;
  call?: Omit<Call, "id" | "traceId" | "startMs" | "endMs">;
  /** Calls that this span describes for another span, which lacks their name, id or arguments. */
  announces?: { toolCallId?: string; tool: string; args?: Json }[];
  /** Shared by a call and its announcement where a dialect leaves them in traces of their own. */
  link?: string;
  /** The end signal: the span ids of all the run's calls. */
  end?: { calls: string[] };
  expectation?: Expectation;
}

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
  failed: boolean;
  reply?: string;
  expectation?: Expectation;
}
