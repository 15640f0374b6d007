import { z } from "zod";
import { messageOf } from "../lib/errors.js";

/** By table, or `*` for all. */
const Columns = z.record(z.string(), z.array(z.string().min(1))).default({});

const Path = z
  .string()
  .regex(/^[^.[\]$][^.[\]]*(\.[^.[\]]+)*$/, 'expected a path such as "email" or "contacts.*.phone"');

/** By tool, or `*` for all. */
const Paths = z.record(z.string(), z.array(Path)).default({});

const Pattern = z.string().superRefine((source, context) => {
  try {
    if (new RegExp(source, "iu").test("")) context.addIssue("expected a pattern that does not match empty text");
  } catch (error) {
    context.addIssue(messageOf(error));
  }
});

export const RedactSettings = z
  .strictObject({
    /** The secret of the keyed hash. Every node needs the same one. */
    key: z.string().min(16, "expected a secret of at least 16 characters").optional(),
    dropColumns: Columns,
    hashColumns: Columns,
    hashArgs: Paths,
    hashResults: Paths,
    /** Regular expressions. What they match in a message, a reply or an error is hashed. */
    textPatterns: z.array(Pattern).default([]),
    /** Keeps nothing of what agents say, which may repeat any value. */
    dropReplies: z.boolean().default(false),
  })
  .refine(
    ({ key, hashColumns, hashArgs, hashResults, textPatterns }) =>
      key !== undefined ||
      [hashColumns, hashArgs, hashResults, textPatterns].every((names) => Object.keys(names).length === 0),
    "textPatterns, hashColumns, hashArgs and hashResults need redact.key: a secret of at least 16 characters",
  );
export type RedactSettings = z.infer<typeof RedactSettings>;
