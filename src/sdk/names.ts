// What the SDK puts on its spans besides the protocol's attributes. This file imports nothing.

/** The instrumentation scope of the SDK's spans. */
export const SDK_SCOPE = "writewatch";

/** The agent that a run belongs to. Frameworks set `gen_ai.agent.name` on some spans only, and to a sub-agent's name. */
export const AGENT_NAME = "writewatch.agent.name";

/** The id of the span that stands for this one in the application's own tracing. */
export const STAND_IN = "writewatch.span.stand_in";
