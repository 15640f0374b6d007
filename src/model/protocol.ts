// The names that agents, databases and the monitor agree on. This file imports nothing, since the SDK loads it.

/** Span attributes. */
export const ATTRIBUTE = {
  runId: "writewatch.run.id",
  /** The end signal, on the run's span: the span ids of all its calls, as a JSON list. */
  runCalls: "writewatch.run.calls",
  /** An Expectation, as JSON. */
  runExpectation: "writewatch.run.expectation",
  /** The names of the tools that the agent has, on the run's span, as a JSON list. */
  runTools: "writewatch.run.tools",
  runReply: "writewatch.run.reply",
  /**
   * The conversation, on the run's span: a JSON list of `{role, text, atMs?}`, oldest first. `role` is "user" or
   * "assistant", and `atMs` is when it was said. Those with no time are the history that the run started with.
   */
  runMessages: "writewatch.run.messages",
  /** True where the sender left out or shortened some of those messages. */
  runMessagesCut: "writewatch.run.messages_cut",
  /** True on the spans of a run that checks itself before it answers, and so may still repair a wrong write. */
  runVerifies: "writewatch.run.verifies",
  /** The schema of the run's tables, where it is not `public`. Rules then name them without it. */
  runSchema: "writewatch.run.schema",
  /** True on a tool span whose writes carry a marker. */
  callMarked: "writewatch.call.marked",
  /** True on a tool span some of whose writes are known to have gone out with no marker. */
  callMissedMarker: "writewatch.call.missed_marker",
  callReadOnly: "writewatch.call.read_only",
  /** True on a tool span that stopped to wait for a person or another system. */
  callPaused: "writewatch.call.paused",
  /** A GateOutcome, as JSON. */
  callGate: "writewatch.call.gate",
  /** The table of each snapshot that the call posts, as a JSON list. */
  callSnapshots: "writewatch.call.snapshots",
  /** The agent that a run belongs to. Frameworks set `gen_ai.agent.name` on some spans only, and to a sub-agent's name. */
  agentName: "writewatch.agent.name",
  /** The id of the span that stands for this one in the application's own tracing. */
  standIn: "writewatch.span.stand_in",
} as const;

/** The instrumentation scope of the SDK's spans. */
export const SDK_SCOPE = "writewatch";

/**
 * A marker is `pg_logical_emit_message(true, MARKER_PREFIX, traceparent)` together with the transaction-local
 * setting MARKER_SETTING holding the same text. WAL capture reads the first and triggers the second.
 * Empty text means "nobody's from here on".
 */
export const MARKER_PREFIX = "writewatch";
export const MARKER_SETTING = "writewatch.marker";

/** The W3C baggage entry that carries a call's traceparent through other services. */
export const BAGGAGE_KEY = "writewatch.call";

/** The HTTP or Kafka header that holds a canary scope's secret. */
export const SCOPE_HEADER = "writewatch-scope";

/** Redacted values start with this. Equal values give equal text, and nothing else can be told of them. */
export const REDACTED_PREFIX = "redacted:";
