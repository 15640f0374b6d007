import { z } from "zod";
import { SourceHealth } from "../../capture/health.js";
import type { Sources } from "../../capture/sources.js";
import { type Route, route } from "../route.js";

export const sourceRoutes = (sources: Pick<Sources, "health">): Route[] => [
  route({
    method: "get",
    path: "/api/v1/sources",
    summary: "The health of capture from each watched database",
    role: "viewer",
    reply: z.object({ items: z.array(SourceHealth) }),
    handle: async () => ({ items: await sources.health() }),
  }),
];
