import { Catalog } from "../../authoring/catalog.js";
import type { LiveRules } from "../../authoring/live-rules.js";
import { inTime } from "../../capture/in-time.js";
import { HttpError, messageOf } from "../../lib/errors.js";
import { type Route, route } from "../route.js";

export const catalogRoutes = (rules: LiveRules): Route[] => [
  route({
    method: "get",
    path: "/api/v1/catalog",
    summary: "The names that rules can use: the watched databases' tables and columns, and the tools that were called",
    role: "viewer",
    reply: Catalog,
    handle: () =>
      inTime(rules.readCatalog()).catch((error) => {
        throw new HttpError(503, `the tables cannot be read: ${messageOf(error)}`);
      }),
  }),
];
