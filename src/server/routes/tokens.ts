import { z } from "zod";
import { createToken, IssuedToken, listTokens, NewToken, revokeToken, Token } from "../access/tokens.js";
import { type Route, route } from "../route.js";

export const routes: Route[] = [
  route({
    method: "get",
    path: "/api/v1/tokens",
    summary: "List API tokens",
    role: "admin",
    reply: z.object({ items: z.array(Token) }),
    handle: async ({ monitor }) => ({ items: await listTokens(monitor) }),
  }),
  route({
    method: "post",
    path: "/api/v1/tokens",
    summary: "Create an API token",
    role: "admin",
    body: NewToken,
    reply: IssuedToken,
    handle: ({ monitor, body, principal }) => createToken(monitor, body, principal.name),
  }),
  route({
    method: "delete",
    path: "/api/v1/tokens/:name",
    summary: "Revoke an API token, and end the sessions that it opened",
    role: "admin",
    reply: Token,
    handle: ({ monitor, params, principal }) => revokeToken(monitor, params.name ?? "", principal.name),
  }),
];
