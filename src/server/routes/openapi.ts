import { z } from "zod";
import { loadRoutes } from "../load-routes.js";
import { openApiOf } from "../openapi.js";
import { type Route, route } from "../route.js";

let description: object | undefined;

export const routes: Route[] = [
  route({
    method: "get",
    path: "/openapi.json",
    summary: "This API, as OpenAPI 3.1",
    role: "public",
    reply: z.unknown(),
    async handle() {
      description ??= openApiOf(await loadRoutes());
      return description;
    },
  }),
];
