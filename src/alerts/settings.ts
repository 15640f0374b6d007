import { z } from "zod";
import { Duration } from "../lib/time.js";

const HttpUrl = z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" });
const Interval = Duration.refine((ms) => ms > 0, "expected a duration above zero");

/** A name, or the start of one followed by `*`. */
export const NamePattern = z
  .string()
  .max(500)
  .regex(/^(?:[^*\0]+\*?|\*)$/, 'expected a name, or the start of one followed by "*"');

const Secret = z
  .string()
  .regex(/^whsec_[A-Za-z0-9+/]{32,86}={0,2}$/, 'expected "whsec_" and 24 to 64 random bytes in base64');

const HttpHeaders = z.record(
  z.string().regex(/^[\w-]+$/, "expected a header name"),
  z.string().regex(/^[\t\x20-\x7e]*$/, "expected one line of ASCII text"),
);

const common = {
  name: z.string().min(1).max(100),
  /** A receiver gets what fits every list given here. */
  match: z
    .strictObject({
      agents: z.array(NamePattern).min(1).optional(),
      rules: z.array(NamePattern).min(1).optional(),
      severities: z
        .array(z.enum(["critical", "error"]))
        .min(1)
        .optional(),
    })
    .default({}),
  /** How it hears of suspects. `match.severities` is about failed runs alone. */
  suspects: z.enum(["none", "digest", "page"]).default("none"),
};

/** Whether it hears of calls that wait for approval. With `only`, it hears of nothing else. */
const approvals = z.enum(["none", "also", "only"]).default("none");

export const Receiver = z.discriminatedUnion("type", [
  z.strictObject({
    ...common,
    type: z.literal("webhook"),
    url: HttpUrl,
    /** Several secrets give several signatures, so that one can be replaced with no downtime. */
    secret: z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(Secret)).default([]),
    headers: HttpHeaders.default({}),
    /** Also sends a `run.failed` message for every failed run. */
    perRun: z.boolean().default(false),
    approvals,
  }),
  z.strictObject({ ...common, type: z.literal("slack"), url: HttpUrl, approvals }),
  z.strictObject({ ...common, type: z.literal("teams"), url: HttpUrl, approvals }),
  z.strictObject({
    ...common,
    type: z.literal("opsgenie"),
    apiKey: z
      .string()
      .trim()
      .regex(/^[!-~]+$/, "expected the key of an API integration"),
    /** An account in the EU has `https://api.eu.opsgenie.com`. */
    url: HttpUrl.default("https://api.opsgenie.com"),
  }),
  z.strictObject({
    ...common,
    type: z.literal("pagerduty"),
    routingKey: z.string().length(32, "expected an integration key of 32 characters"),
    url: HttpUrl.default("https://events.pagerduty.com/v2/enqueue"),
  }),
  z.strictObject({ ...common, type: z.literal("alertmanager"), url: HttpUrl, headers: HttpHeaders.default({}) }),
]);
export type Receiver = z.infer<typeof Receiver>;
export type ReceiverOf<Type extends Receiver["type"]> = Extract<Receiver, { type: Type }>;

export const AlertSettings = z.strictObject({
  receivers: z
    .array(Receiver)
    .refine((list) => new Set(list.map(({ name }) => name)).size === list.length, "two receivers share a name")
    .default([]),
  /** Where a trace can be seen, with `{traceId}` in place of its id. */
  traceUrl: HttpUrl.refine((url) => url.includes("{traceId}"), "expected a URL with {traceId} in it").optional(),
  /** The least time between two messages about an incident that keeps growing. */
  updateEvery: Interval.prefault("15m"),
  /** How often a receiver with `suspects: digest` hears of new suspects. */
  digestEvery: Interval.prefault("24h"),
  /** How often an open incident is sent to Alertmanager again. */
  resendEvery: Interval.prefault("1m"),
  /** How long a message is tried for. */
  giveUpAfter: Interval.prefault("3d"),
  /** How long capture may lag or be broken before that is an incident. */
  stalledAfter: Interval.prefault("5m"),
  /** Agents that are expected to keep running, each with the longest time that it may start no run. */
  quietAfter: z.record(z.string().min(1), Interval).default({}),
});
export type AlertSettings = z.infer<typeof AlertSettings>;
