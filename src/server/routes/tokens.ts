import { z } from "zod";
import type { TokenStore } from "../access/tokens.js";
import { createToken, IssuedToken, listTokens, NewToken, revokeToken, Token } from "../access/tokens.js";
import { type Route, route } from "../route.js";

export const tokenRoutes = (store: TokenStore): Route[] => [
  route({
    method: "get",
    path: "/api/v1/tokens",
    summary: "List API tokens",
    role: "admin",
    reply: z.object({ items: z.array(Token) }),
    handle: async () => ({ items: await listTokens(store) }),
  }),
  route({
    method: "post",
    path: "/api/v1/tokens",
    summary: "Create an API token",
    role: "admin",
    body: NewToken,
    reply: IssuedToken,
    handle: ({ body, principal }) => createToken(store, body, principal.name),
  }),
  route({
    method: "delete",
    path: "/api/v1/tokens/:name",
    summary: "Revoke an API token, and end the sessions that it opened",
    role: "admin",
    reply: Token,
    handle: ({ params, principal }) => revokeToken(store, params.name ?? "", principal.name),
  }),
];
