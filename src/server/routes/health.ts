import { z } from "zod";
import { type Route, route } from "../route.js";

export interface NodeHealth {
  /** Why this node should get no traffic. Empty when it is ready. */
  notReady(): Promise<string[]>;
  metrics(): Promise<{ contentType: string; text: string }>;
}

export const healthRoutes = (node: NodeHealth): Route[] => [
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
    async handle({ response }) {
      const reasons = await node.notReady();
      response.status(reasons.length === 0 ? 200 : 503);
      return { ready: reasons.length === 0, reasons };
    },
  }),
  route({
    method: "get",
    path: "/metrics",
    summary: "Metrics, in Prometheus's text format",
    role: "viewer",
    async handle({ response }) {
      const { contentType, text } = await node.metrics();
      response.setHeader("content-type", contentType).end(text);
    },
  }),
];
