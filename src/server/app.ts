import express, { type ErrorRequestHandler, type Express, type RequestHandler } from "express";
import helmet from "helmet";
import type { Monitor } from "../service/monitor.js";
import { admit, checkExposure } from "./access/guard.js";
import { consoleFiles } from "./console.js";
import { sendFailure } from "./failures.js";
import { readJsonBody, storableParameters, validate } from "./input.js";
import { loadRoutes } from "./load-routes.js";
import { HttpError, type Route } from "./route.js";

const SELF = ["'self'"];
const NONE = ["'none'"];

const securityHeaders = helmet({
  contentSecurityPolicy: {
    useDefaults: false,
    directives: {
      defaultSrc: NONE,
      scriptSrc: SELF,
      styleSrc: SELF,
      imgSrc: SELF,
      connectSrc: SELF,
      formAction: SELF,
      baseUri: NONE,
      frameAncestors: NONE,
      requireTrustedTypesFor: ["'script'"],
    },
  },
  xFrameOptions: { action: "deny" },
  referrerPolicy: { policy: "same-origin" },
  // Whoever ends TLS decides this for the whole host.
  strictTransportSecurity: false,
});

/** Throws an InputError where the settings would let other machines in with no login. */
export async function createApp(monitor: Monitor): Promise<Express> {
  checkExposure(monitor.settings);
  const routes = await loadRoutes();
  const app = express().disable("etag").use(securityHeaders);
  for (const route of routes) app[route.method](route.path, handlerOf(monitor, route));
  for (const { path } of routes) {
    const allowed = routes.filter((route) => route.path === path).map(({ method }) => method.toUpperCase());
    app.all(path, (request, response) => {
      response.set("Allow", allowed.join(", "));
      throw new HttpError(405, `${path} takes ${allowed.join(" or ")}, not ${request.method}`);
    });
  }
  const checkSite: RequestHandler = async (request, _response, next) => {
    await admit(monitor, request, "public");
    next();
  };
  const notFound: RequestHandler = (request) => {
    throw new HttpError(404, `there is no route ${request.method} ${request.path}`);
  };
  const failed: ErrorRequestHandler = (error, request, response, _next) =>
    sendFailure(monitor.log, error, request, response);
  return app.use(checkSite, consoleFiles(), notFound).use(failed);
}

function handlerOf(monitor: Monitor, route: Route): RequestHandler {
  return async (request, response) => {
    response.set("Cache-Control", "no-store");
    try {
      const reply = await route.handle({
        monitor,
        principal: await admit(monitor, request, route.role),
        params: storableParameters(request.params as Record<string, string>),
        query: route.query && validate(route.query, storableParameters(request.query), "query"),
        body: route.body && validate(route.body, await readJsonBody(request, response, route), "body"),
        request,
        response,
      });
      if (route.reply) response.json(reply);
    } catch (error) {
      sendFailure(monitor.log, error, request, response, route);
    }
  };
}
