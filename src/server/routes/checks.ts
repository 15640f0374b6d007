import { z } from "zod";
import { listChecks, switchCheck } from "../../learning/checks.js";
import { ChecksReply, Switch } from "../../learning/schemas.js";
import { CheckPattern } from "../../learning/settings.js";
import type { Learning } from "../../learning/start.js";
import { HttpError } from "../../lib/errors.js";
import { label } from "../../store/db.js";
import { type Route, route } from "../route.js";
import { Days, daysAgo } from "./rules.js";

const Agent = z.string().transform(label);

export const checkRoutes = (learning: Learning): Route[] => [
  route({
    method: "get",
    path: "/api/v1/checks",
    summary: "The stock and learned checks, with their reviews, and how far each tool has been learned",
    role: "viewer",
    query: z.object({ days: Days, agent: Agent.optional() }),
    reply: ChecksReply,
    handle: ({ query }) => listChecks(learning, daysAgo(query.days), query.agent),
  }),
  route({
    method: "post",
    path: "/api/v1/checks/:id",
    summary: "Turn a stock or learned check off or on, for every agent. The id may end in `*`",
    role: "reviewer",
    body: Switch,
    reply: z.object({ id: z.string(), off: z.boolean() }),
    async handle({ principal, params, body }) {
      const { data: id, error } = CheckPattern.safeParse(params.id);
      if (error) throw new HttpError(404, `there is no such check: ${error.issues[0]?.message}`);
      await switchCheck(learning, principal.name, id, body);
      learning.inForce.refresh();
      return { id, off: body.off };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/learned-contract",
    summary: "A learned contract as a rule file. 409 while the tool is still being learned",
    role: "viewer",
    query: z.object({ agent: Agent, tool: z.string() }),
    async handle({ query: { agent, tool }, response }) {
      const check = (await listChecks(learning, new Date(), agent)).learned.find((one) => one.tool === tool);
      if (!check) throw new HttpError(404, "no call of that tool by that agent has been learned from");
      if (!check.yaml) throw new HttpError(409, `${check.callsSeen} of ${check.callsNeeded} calls have been seen`);
      response.attachment(check.file).send(check.yaml);
    },
  }),
];
