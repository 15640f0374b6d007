import express, { type ErrorRequestHandler, type Express, type RequestHandler } from "express";
import helmet from "helmet";
import { HttpError } from "../lib/errors.js";
import { admit } from "./access/guard.js";
import type { AccessContext } from "./access/sessions.js";
import { consoleFiles } from "./console.js";
import { sendFailure } from "./failures.js";
import { readJsonBody, storableParameters, validate } from "./input.js";
import type { Route } from "./route.js";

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

export function createApp(routes: Route[], access: AccessContext): Express {
  const app = express().disable("etag").use(securityHeaders);
  for (const route of routes) app[route.method](route.path, handlerOf(access, route));
  for (const { path } of routes) {
    const allowed = routes.filter((route) => route.path === path).map(({ method }) => method.toUpperCase());
    app.all(path, (request, response) => {
      response.set("Allow", allowed.join(", "));
      throw new HttpError(405, `${path} takes ${allowed.join(" or ")}, not ${request.method}`);
    });
  }
  const checkSite: RequestHandler = async (request, _response, next) => {
    await admit(access, request, "public");
    next();
  };
  const notFound: RequestHandler = (request) => {
    throw new HttpError(404, `there is no route ${request.method} ${request.path}`);
  };
  const failed: ErrorRequestHandler = (error, request, response, _next) =>
    sendFailure(access.log, error, request, response);
  return app.use(checkSite, consoleFiles(), notFound).use(failed);
}

function handlerOf(access: AccessContext, route: Route): RequestHandler {
  return async (request, response) => {
    response.set("Cache-Control", "no-store");
    try {
      const reply = await route.handle({
        principal: await admit(access, request, route.role),
        params: storableParameters(request.params as Record<string, string>),
        query: route.query && validate(route.query, storableParameters(request.query), "query"),
        body: route.body && validate(route.body, await readJsonBody(request, response, route), "body"),
        request,
        response,
      });
      if (route.reply) response.json(reply);
    } catch (error) {
      sendFailure(access.log, error, request, response, route);
    }
  };
}
