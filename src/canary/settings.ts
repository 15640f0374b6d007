import { validate } from "node-cron";
import { z } from "zod";
import { Duration } from "../lib/time.js";

const Text = z.string().min(1);
const HttpUrl = z
  .url({ protocol: /^https?$/, error: "expected an http:// or https:// URL", abort: true })
  .refine((url) => !new URL(url).username && !new URL(url).password, "give the key as apiKey, not in the URL");
const Key = z
  .string()
  .trim()
  .regex(/^[!-~]+$/, "expected a key, without spaces");
const Count = z.int().positive();
const Dollars = z.number().nonnegative();

export const SandboxSettings = z.strictObject({ url: HttpUrl, apiKey: Key.optional() });

export const ModelSettings = z.strictObject({
  /** `openai` is any endpoint with OpenAI's chat completions, and `openai-responses` any with its Responses API. */
  provider: z.enum(["openai", "openai-responses", "anthropic"]).default("openai"),
  /** Up to and including /v1. */
  baseUrl: HttpUrl,
  model: Text,
  apiKey: Key.optional(),
  temperature: z.number().min(0).optional(),
  maxOutputTokens: Count.optional(),
  reasoningEffort: z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"]).optional(),
  /** On by default, except at a chat completions endpoint that is not OpenAI's own. */
  promptCache: z.boolean().optional(),
});
export type ModelSettings = z.infer<typeof ModelSettings>;

export const OwnAgentSettings = z.strictObject({
  provider: z.literal("http"),
  url: HttpUrl,
  apiKey: Key.optional(),
  /** Where the attempts' MCP endpoints listen, and the address at which the agent finds them. */
  mcp: z
    .strictObject({
      host: Text.default("127.0.0.1"),
      port: z.int().min(0).max(65535).default(0),
      publicUrl: HttpUrl.optional(),
    })
    .prefault({}),
});
export type OwnAgentSettings = z.infer<typeof OwnAgentSettings>;

/** Dollars per million tokens, by model. */
export const Prices = z.record(
  Text,
  z.strictObject({ input: Dollars, cachedInput: Dollars.optional(), cacheWrite: Dollars.optional(), output: Dollars }),
);
export type Prices = z.infer<typeof Prices>;

const LiveFields = z.strictObject({
  /** Nights are compared with others of the same name, so a new name starts a new baseline. */
  name: Text.max(100).default("agent"),
  sandbox: SandboxSettings.optional(),
  /** In place of `sandbox`: ThinkingBox's OpenEnv server, which has its own user and judge. */
  openenv: SandboxSettings.optional(),
  agent: z.discriminatedUnion("provider", [ModelSettings, OwnAgentSettings]),
  user: ModelSettings.optional(),
  /** Answers the rubrics. The default is the user's model. */
  judge: ModelSettings.optional(),
  /** `search` leaves the policies to the sandbox's search tool, which needs Typesense. `prompt` hands them all over. */
  policies: z.enum(["search", "prompt"]).default("search"),
  attempts: Count.max(100).default(1),
  concurrency: Count.max(256).default(4),
  /** The simulated user's messages after the first. */
  maxTurns: Count.default(10),
  maxCalls: Count.default(100),
  attemptTimeout: Duration.pipe(z.number().min(1).max(86_400_000, "expected at most a day")).prefault("15m"),
  maxCostUsd: Dollars.optional(),
  prices: Prices.default({}),
  /** How many of the latest green nights make the baseline. */
  baselineNights: Count.max(100).default(14),
});

export const LiveSettings = LiveFields.superRefine((live, context) => {
  const refuse = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });
  if (!live.openenv) {
    if (!live.sandbox) refuse("sandbox", "expected the session proxy's url here, or else `openenv`");
    if (!live.user) refuse("user", "expected the model that plays the user");
    return;
  }
  const its = "cannot be set with `openenv`, whose server has its own";
  for (const key of ["sandbox", "user", "judge"] as const) if (live[key]) refuse(key, its);
  if (live.policies === "prompt") refuse("policies", its);
});
export type LiveSettings = z.infer<typeof LiveSettings>;

/** The nights that are compared with each other. OpenEnv's user and judge give other scores than ours. */
export function suiteOf({ name, openenv }: LiveSettings): string {
  return openenv ? `${name} (OpenEnv)` : name;
}

export const NIGHTLY = "0 3 * * *";

export const CanarySettings = z.strictObject({
  /** Unless this is set, the canary runs nightly where the store is embedded, a source is its own, or `live` is set. */
  schedule: z
    .union([z.literal(false), z.string().refine(validate, `expected a cron line, such as "${NIGHTLY}"`)])
    .optional(),
  timezone: z.string().refine(isTimeZone, 'expected a time zone, such as "Europe/Paris"').default("UTC"),
  /** How long after it was due a run may be unfinished. */
  overdue: Duration.prefault("12h"),
  /** The default is the demo shop. */
  pack: Text.optional(),
  /** The default is the pack's answer keys. */
  rules: Text.optional(),
  /** The way that a replay's spans take. */
  via: z.enum(["http", "kafka"]).default("http"),
  /** How long a replay waits with no new verdict before it gives a run up. */
  verdictTimeout: Duration.prefault("1m"),
  live: LiveSettings.optional(),
});
export type CanarySettings = z.infer<typeof CanarySettings>;

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}
