import { stateMetrics } from "../../service/metrics-state.js";
import { type Route, route } from "../route.js";

export const routes: Route[] = [
  route({
    method: "get",
    path: "/metrics",
    summary: "Metrics, in Prometheus's text format",
    role: "viewer",
    async handle({ monitor, response }) {
      const { registry } = monitor.metrics;
      const text = `${await registry.metrics()}\n${await (await stateMetrics(monitor)).metrics()}`;
      response.setHeader("content-type", registry.contentType).end(text);
    },
  }),
];
