import { AsyncResource } from "node:async_hooks";
import { readFileSync } from "node:fs";
import { ambient, type CallState, currentMarker } from "../context.js";
import { onlyReads } from "../pg/statements.js";
import { isQuery, type Query, type Sql, textOf } from "./query.js";

/** Whose a query is. */
export interface Owner {
  marker: string;
  call?: CallState;
}

/** Takes a query in place of the driver's handler. `send` passes it on. */
export type Route = (query: Query, owner: Owner, send: () => void) => void;

/** The same `sql`, whose queries go to `route`, and with some members replaced. */
export function intercept(sql: Sql, route: Route, members: Record<PropertyKey, unknown>): Sql {
  function routed(made: unknown, file?: string): unknown {
    if (!isQuery(made)) return made;
    // Now, since the driver itself may be the one that awaits it.
    const owner = { marker: currentMarker(), call: ambient.getStore()?.call };
    const gate = ambient.getStore()?.gate;
    const { handler } = made;
    const reroute = (query: Query): void => {
      query.handler = file !== undefined && readInto(query, file) ? sql.unsafe("").handler : handler;
      try {
        if (gate && !onlyReads(textOf(query)))
          gate.bypass("The call wrote through postgres.js, which the gate cannot hold back.");
      } catch (refusal) {
        query.reject(refusal);
        return;
      }
      // The driver calls these in the context of whoever opened the socket.
      query.cursorFn &&= AsyncResource.bind(query.cursorFn);
      query.forEachFn &&= AsyncResource.bind(query.forEachFn);
      route(query, owner, () => query.handler(query));
    };
    made.handler = Object.assign(reroute, handler);
    return made;
  }
  const own: Record<PropertyKey, unknown> = Object.assign(Object.create(null), members);
  for (const name of ["unsafe", "file", "batch"]) {
    const make = Reflect.get(sql, name);
    if (make)
      own[name] = (...params: unknown[]) =>
        routed(make(...params), name === "file" ? (params[0] as string) : undefined);
  }
  return new Proxy(sql, {
    apply: (target, _this, params) => routed(target(...params)),
    get: (target, name) => own[name] ?? Reflect.get(target, name),
  });
}

/** The driver would read a file only as it sends it. It is left to report one that cannot be read. */
function readInto(query: Query, file: string): boolean {
  try {
    query.strings = [readFileSync(file, "utf8").replace(/^\ufeff/, "")];
    return true;
  } catch {
    return false;
  }
}
