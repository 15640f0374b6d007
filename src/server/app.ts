import { readdirSync } from "node:fs";
import express, { type ErrorRequestHandler, type Express } from "express";
import type { Monitor } from "../service/monitor.js";
import { sendFailure } from "./failures.js";
import { readJsonBody, storableParameters, validate } from "./input.js";
import { HttpError, type Route } from "./route.js";

const ROUTES = new URL("./routes/", import.meta.url);

/** Every file in routes/ exports `routes`. */
export async function loadRoutes(): Promise<Route[]> {
  const files = readdirSync(ROUTES).filter((name) => /^[\w-]+\.[jt]s$/.test(name));
  const modules: { routes: Route[] }[] = await Promise.all(files.map((file) => import(new URL(file, ROUTES).href)));
  return modules.flatMap((module) => module.routes);
}

export async function createApp(monitor: Monitor): Promise<Express> {
  const app = express().disable("x-powered-by");
  for (const route of await loadRoutes()) {
    app[route.method](route.path, async (request, response) => {
      try {
        const reply = await route.handle({
          monitor,
          principal: { name: "local", role: "admin" },
          params: storableParameters(request.params as Record<string, string>),
          query: route.query && validate(route.query, storableParameters(request.query), "query"),
          body: route.body && validate(route.body, await readJsonBody(request, response), "body"),
          request,
          response,
        });
        if (route.reply) response.json(reply);
      } catch (error) {
        sendFailure(monitor.log, error, request, response, route);
      }
    });
  }
  app.use((request) => {
    throw new HttpError(404, `there is no route ${request.method} ${request.path}`);
  });
  app.use(((error, request, response, _next) =>
    sendFailure(monitor.log, error, request, response)) satisfies ErrorRequestHandler);
  return app;
}
