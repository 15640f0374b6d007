import { z } from "zod";
import type { Sources } from "../../capture/sources.js";
import { type Route, route } from "../route.js";

export const SourceStatus = z.object({
  name: z.string(),
  mode: z.enum(["wal", "triggers"]),
  canary: z.boolean(),
  problem: z.string().optional(),
  unwatchedTables: z
    .array(z.object({ table: z.string(), problem: z.string() }))
    .optional()
    .describe("Tables whose writes should be seen and are not, each with the cause and the fix"),
  lagMs: z.number().optional(),
  retainedWalBytes: z.number().optional(),
  lastGap: z.object({ fromMs: z.number(), toMs: z.number(), reason: z.string() }).optional(),
});
export type SourceStatus = z.infer<typeof SourceStatus>;

export const sourceRoutes = (sources: Pick<Sources, "health">): Route[] => [
  route({
    method: "get",
    path: "/api/v1/sources",
    summary: "The health of capture from each watched database",
    role: "viewer",
    reply: z.object({ items: z.array(SourceStatus) }),
    handle: async () => ({ items: await sources.health() }),
  }),
];
