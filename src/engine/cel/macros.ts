// The functions that take a variable and an expression of it, such as `rows.exists(r, r.open)`.
import type { Json } from "../../lib/json.js";
import { anyDespiteErrors, mapAll } from "./halt.js";
import { byRank, sum } from "./library.js";
import { asBoolean } from "./operands.js";
import { alike } from "./operators.js";
import { itemShape, type Shape } from "./scope.js";

type Body = (item: Json) => Json;

export interface Macro {
  call(items: Json[], body: Body): Json;
  shape?(list: Shape, body: Shape): Shape;
}

function filter(items: Json[], body: Body): Json[] {
  const kept = mapAll(items, (item) => asBoolean(body(item)));
  return items.filter((_, index) => kept[index]);
}

function sortBy(items: Json[], body: Body): Json[] {
  const ranked = alike(mapAll(items, body)).map((rank, place) => ({ item: items[place] as Json, rank }));
  return ranked.sort((a, b) => byRank(a.rank, b.rank)).map(({ item }) => item);
}

export const MACROS = new Map<string, Macro>(
  Object.entries<Macro>({
    exists: { call: (items, body) => anyDespiteErrors(items, (item) => asBoolean(body(item))) },
    all: { call: (items, body) => !anyDespiteErrors(items, (item) => !asBoolean(body(item))) },
    exists_one: { call: (items, body) => filter(items, body).length === 1 },
    count: { call: (items, body) => filter(items, body).length },
    filter: { call: filter, shape: (list) => list },
    find: { call: (items, body) => items.find((item) => asBoolean(body(item))) ?? null, shape: itemShape },
    map: { call: mapAll, shape: (_, body) => ({ listOf: body }) },
    sum: { call: (items, body) => sum(mapAll(items, body)) },
    sortBy: { call: sortBy, shape: (list) => list },
  }),
);
