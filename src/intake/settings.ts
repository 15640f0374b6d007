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
  /** The most list items and fields in one value, at all levels together. A larger value is not known. */
  maxItems: z.int().min(1000).default(200_000),
  /** Keeps what users and agents said to each other, as evidence. */
  messages: z.boolean().default(false),
  /** The bytes of all requests that are being read or stored. Past it, senders are told to try again. */
  maxBytesInFlight: z
    .int()
    .positive()
    .default(64 * MIB),
});
export type IntakeSettings = z.infer<typeof IntakeSettings>;
