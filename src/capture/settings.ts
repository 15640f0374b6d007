import { z } from "zod";
import { Duration } from "../lib/time.js";
import { SNAPSHOTS } from "../model/change.js";

export const SourceSettings = z.strictObject({
  name: z
    .string()
    .regex(/^[a-z][a-z0-9_-]{0,29}$/, "expected up to 30 small letters, digits, - or _, starting with a letter")
    .refine((name) => name !== SNAPSHOTS, `"${SNAPSHOTS}" is taken by posted snapshots`),
  url: z.string().regex(/^postgres(ql)?:\/\//, "expected a postgres:// URL"),
  mode: z.enum(["wal", "triggers"]).default("wal"),
  /** Tables to watch, as changes name them. With neither this nor `schemas`: `public`, or all schemas for a canary. */
  tables: z.array(z.string().min(1)).optional(),
  schemas: z.array(z.string().min(1)).optional(),
  /** The agents that write here. Without it, every run waits for this source. */
  agents: z.array(z.string()).optional(),
  canary: z.boolean().default(false),
  /** Also take the trace context from a sqlcommenter comment at a statement's end. */
  comments: z.boolean().default(false),
  /** Has set-up install what the gate needs. */
  gate: z.boolean().default(false),
  slot: z
    .string()
    .regex(/^[a-z0-9_]{1,63}$/, "expected up to 63 small letters, digits or _")
    .optional(),
  /** How far back a lookup can see. */
  journal: Duration.prefault("1h"),
});
export type SourceSettings = z.infer<typeof SourceSettings>;

/** A source less its address, which a database in this process does not have. */
export type Watch = Omit<SourceSettings, "url">;

export const NO_SOURCE = "no database to watch. Give --database-url, or list `sources` in the settings";
