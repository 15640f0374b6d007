import type { TokenStore } from "../access/tokens.js";
import {
  adminUntil,
  createToken,
  IssuedToken,
  listTokens,
  NewToken,
  revokeToken,
  Token,
  TokenList,
} from "../access/tokens.js";
import { type Route, route } from "../route.js";

export const tokenRoutes = (store: TokenStore): Route[] => [
  route({
    method: "get",
    path: "/api/v1/tokens",
    summary: "List API tokens",
    role: "admin",
    reply: TokenList,
    handle: async () => ({ items: await listTokens(store), adminUntil: await adminUntil(store) }),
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
    summary: "Revoke an API token, and end the sessions that it opened. The last way in as an admin is refused",
    role: "admin",
    reply: Token,
    handle: ({ params, principal }) => revokeToken(store, params.name ?? "", principal.name),
  }),
];
