import { z } from "zod";
import { type Route, route } from "../route.js";

export const routes: Route[] = [
  route({
    method: "get",
    path: "/healthz",
    summary: "Whether the process answers",
    role: "public",
    reply: z.object({ alive: z.boolean() }),
    handle: async () => ({ alive: true }),
  }),
  route({
    method: "get",
    path: "/readyz",
    summary: "Whether this node can take evidence: 200, or 503 with the reasons",
    role: "public",
    reply: z.object({ ready: z.boolean(), reasons: z.array(z.string()) }),
    async handle({ monitor, response }) {
      const reasons = await monitor.notReady();
      response.status(reasons.length === 0 ? 200 : 503);
      return { ready: reasons.length === 0, reasons };
    },
  }),
];
