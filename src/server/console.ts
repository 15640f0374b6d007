import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import express, { Router } from "express";
import { HttpError } from "../lib/errors.js";

const BUILT = fileURLToPath(new URL("../../dist/console/", import.meta.url));
const PAGE = /^\/(?!(api|v1|auth|assets)(\/|$))/;

/** Serves the browser app. It holds no data, so it needs no login. Each of its pages is the same document. */
export function consoleFiles(): Router {
  return Router()
    .use("/assets", express.static(join(BUILT, "assets"), { immutable: true, maxAge: "1y", index: false }))
    .get(PAGE, (request, response, next) => {
      if (!request.accepts("html")) return next();
      if (!existsSync(join(BUILT, "index.html")))
        throw new HttpError(404, "the console is not built. Run `npm run build`");
      // Most browsers then keep no live copy of the page for their Back button.
      response.set("Cache-Control", "no-store").sendFile("index.html", { root: BUILT });
    });
}
