import { z } from "zod";

/** By table, or `*` for all. */
const Columns = z.record(z.string(), z.array(z.string().min(1))).default({});

const Path = z
  .string()
  .regex(/^[^.[\]$][^.[\]]*(\.[^.[\]]+)*$/, 'expected a path such as "email" or "contacts.*.phone"');

/** By tool, or `*` for all. */
const Paths = z.record(z.string(), z.array(Path)).default({});

export const RedactSettings = z
  .strictObject({
    /** The secret of the keyed hash. Every node needs the same one. */
    key: z.string().min(16, "expected a secret of at least 16 characters").optional(),
    dropColumns: Columns,
    hashColumns: Columns,
    hashArgs: Paths,
    hashResults: Paths,
    /** Keeps nothing of what agents say, which may repeat any value. */
    dropReplies: z.boolean().default(false),
  })
  .refine(
    ({ key, hashColumns, hashArgs, hashResults }) =>
      key !== undefined || [hashColumns, hashArgs, hashResults].every((names) => Object.keys(names).length === 0),
    "hashColumns, hashArgs and hashResults need redact.key: a secret of at least 16 characters",
  );
export type RedactSettings = z.infer<typeof RedactSettings>;
