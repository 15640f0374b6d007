// What the names of tools, arguments and columns suggest. The words are English.

import { isRow } from "../../lib/json.js";
import type { Call } from "../../model/call.js";

const READS = wordSet(`get list search find look lookup read check fetch query calculate compute estimate preview quote
  validate verify describe show view count is has can think retrieve browse simulate`);
const WRITES = wordSet(`create add insert update set delete remove cancel save modify edit change upsert patch assign
  unassign allocate grant revoke register enroll book reserve schedule reschedule issue charge pay apply close reopen
  approve reject archive activate deactivate enable disable mark record store submit place provision retire reinstate
  renew rename move merge adjust increment decrement suspend restore`);
const IDENTIFIERS = wordSet("id ids uuid guid key ref reference number no code sku email slug handle username");
const MAX_REMEMBERED = 5000;
const MAX_NAME_LENGTH = 200;

/** The arguments by which one tool does several jobs. */
export const ACTION_ARGUMENTS = ["action", "operation", "op", "method", "command", "table", "entity", "resource"];

export function wordSet(words: string): ReadonlySet<string> {
  return new Set(words.trim().split(/\s+/));
}

/** The same few names come in every run, so what is worked out of one is kept. */
function remembered<T>(of: (name: string) => T): (name: string) => T {
  const known = new Map<string, T>();
  return (name) => {
    let value = known.get(name);
    if (value === undefined) {
      value = of(name);
      if (known.size > MAX_REMEMBERED) known.clear();
      if (name.length <= MAX_NAME_LENGTH) known.set(name, value);
    }
    return value;
  };
}

/** The lower-case words of a name in snake, camel or kebab case. */
export const wordsOf: (name: string) => string[] = remembered((name) =>
  name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^\p{L}\d]+/u)
    .filter(Boolean),
);

/** The same for `orderId` and `order_id`. */
export const plainName: (name: string) => string = remembered((name) => wordsOf(name).join(""));

export const singular: (word: string) => string = remembered((word) =>
  word.replace(/ies$/, "y").replace(/(ss|x|ch|sh)es$|([^s])s$/, "$1$2"),
);

export function isIdentifier(name: string): boolean {
  return IDENTIFIERS.has(wordsOf(name).at(-1) ?? "");
}

/** A column that a database or an ORM moves with every write. */
export const isBookkeeping: (column: string) => boolean = remembered((column) =>
  /^((last)?(updated|modified|changed|created|inserted)(at|on|by|date|time)?|(lock|row)?version|etag)$/.test(
    plainName(column),
  ),
);

/** Whether a name such as `order_id` or `orders` speaks of a table such as `shop.customer_orders`. */
export function namesTable(name: string, table: string): boolean {
  const nouns = wordsOf(table).map(singular);
  return wordsOf(name).some((word) => !IDENTIFIERS.has(word) && nouns.includes(singular(word)));
}

/** The job that a call picks, such as "retire", or nothing for a tool that has one job. */
export function actionOf({ args }: Call): string {
  if (!isRow(args)) return "";
  const values = ACTION_ARGUMENTS.map((name) => args[name]);
  return values.filter((value) => typeof value === "string" && /^[A-Za-z][\w.-]{0,59}$/.test(value)).join(" ");
}

/** By the first verb of its action, or else of its tool. */
export function intentOf(call: Call): "reads" | "writes" | undefined {
  const verb = [...wordsOf(actionOf(call)), ...wordsOf(call.tool)].find((word) => READS.has(word) || WRITES.has(word));
  return verb === undefined ? undefined : READS.has(verb) ? "reads" : "writes";
}
