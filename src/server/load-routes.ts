import { readdirSync } from "node:fs";
import type { Route } from "./route.js";

const ROUTES = new URL("./routes/", import.meta.url);

/** Every file in routes/ exports `routes`. */
export async function loadRoutes(): Promise<Route[]> {
  const files = readdirSync(ROUTES).filter((name) => /^[\w-]+\.[jt]s$/.test(name));
  const modules: { routes: Route[] }[] = await Promise.all(files.map((file) => import(new URL(file, ROUTES).href)));
  return modules.flatMap((module) => module.routes);
}
