import { z } from "zod";

const MIB = 1024 * 1024;

export const IntakeSettings = z.strictObject({
  /** The largest request body, after gunzip. */
  maxBodyBytes: z
    .int()
    .positive()
    .default(64 * MIB),
  /** The most spans in one request. */
  maxSpans: z.int().positive().default(100_000),
  /** How deep a value may nest: an attribute, or the JSON text in one. */
  maxDepth: z.int().min(8).max(500).default(64),
  /** The bytes of all requests that are being read or stored. Past it, senders are told to try again. */
  maxBytesInFlight: z
    .int()
    .positive()
    .default(64 * MIB),
});
export type IntakeSettings = z.infer<typeof IntakeSettings>;
