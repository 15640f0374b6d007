import { readdirSync } from "node:fs";
import express, { type Express } from "express";
import type { Monitor } from "../service/monitor.js";
import type { Route } from "./route.js";

const ROUTES = new URL("./routes/", import.meta.url);

/** Every file in routes/ exports `routes`. */
export async function loadRoutes(): Promise<Route[]> {
  const files = readdirSync(ROUTES).filter((name) => /^[\w-]+\.[jt]s$/.test(name));
  const modules: { routes: Route[] }[] = await Promise.all(files.map((file) => import(new URL(file, ROUTES).href)));
  return modules.flatMap((module) => module.routes);
}

export async function createApp(monitor: Monitor): Promise<Express> {
  const app = express();
  for (const spec of await loadRoutes()) {
    app[spec.method](
      spec.path,
      spec.body ? [express.json({ limit: "16mb" })] : [],
      async (request: express.Request, response: express.Response) => {
        const reply = await spec.handle({
          monitor,
          principal: { name: "local", role: "admin" },
          params: request.params as Record<string, string>,
          query: spec.query?.parse(request.query),
          body: spec.body?.parse(request.body),
          request,
          response,
        });
        if (spec.reply) response.json(reply);
      },
    );
  }
  return app;
}
