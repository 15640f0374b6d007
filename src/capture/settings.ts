import { z } from "zod";

export const SourceSettings = z.strictObject({
  name: z.string(),
  url: z.string(),
  mode: z.enum(["wal", "triggers"]).default("wal"),
  tables: z.array(z.string()).optional(),
  agents: z.array(z.string()).optional(),
  canary: z.boolean().default(false),
});
export type SourceSettings = z.infer<typeof SourceSettings>;
