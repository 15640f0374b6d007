import { z } from "zod";
import type { LiveRules } from "../../authoring/live-rules.js";
import { reportTools, ToolReport } from "../../learning/tool-report.js";
import type { ToolUse } from "../../learning/tool-use.js";
import type { Db } from "../../store/db.js";
import { type Route, route } from "../route.js";

const DAYS = "expected a whole number of days from 1 to 365";

export const toolRoutes = (db: Db, rules: LiveRules, toolUse: ToolUse): Route[] => [
  route({
    method: "get",
    path: "/api/v1/tool-report",
    summary: "Each agent's tools: those never called, those with no contract, and those neither gated nor undoable",
    role: "viewer",
    query: z.object({
      agent: z.string().optional(),
      days: z.coerce.number(DAYS).int(DAYS).min(1, DAYS).max(365, DAYS).default(30),
    }),
    reply: ToolReport,
    async handle({ query: { agent, days } }) {
      await toolUse.flush();
      return reportTools(db, rules.current, days, agent);
    },
  }),
];
