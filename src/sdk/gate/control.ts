// Finds the statements by which a tool, or its ORM, begins and ends transactions of its own.
import { statementsOf } from "../pg/statements.js";
import { type Isolation, LEVELS } from "./options.js";

export interface Control {
  /** `set` is SET TRANSACTION. */
  action: "begin" | "set" | "commit" | "rollback";
  isolation?: Isolation;
  readOnly: boolean;
  /** AND CHAIN: another transaction begins at once. */
  chain: boolean;
}

/** A control statement, or the other statements between two. */
export interface Piece {
  text: string;
  control?: Control;
}

const COMMENT = /--[^\n\r]*|\/\*.*?\*\//gs;
const ACTIONS: [RegExp, Control["action"]][] = [
  [/^(?:begin|start transaction)\b/, "begin"],
  [/^set (?:local )?transaction (?!snapshot)/, "set"],
  [/^(?:commit|end)\b(?! prepared)/, "commit"],
  [/^(?:rollback|abort)\b(?! prepared|(?: work| transaction)? to\b)/, "rollback"],
];

function controlOf(statement: string): Control | undefined {
  if (!/^(?:begin|start|set|commit|end|rollback|abort)\b/i.test(statement)) return undefined;
  const words = statement.replace(COMMENT, " ").replace(/\s+/g, " ").toLowerCase();
  const [, action] = ACTIONS.find(([pattern]) => pattern.test(words)) ?? [];
  const level = /isolation level (serializable|\w+ \w+)/.exec(words)?.[1]?.replace("uncommitted", "committed");
  const isolation = LEVELS.find((known) => known === level);
  return action && { action, isolation, readOnly: words.includes("read only"), chain: words.includes("and chain") };
}

/** Undefined where the text may end the transaction in a part that cannot be split. */
export function piecesOf(sql: string): Piece[] | undefined {
  const starts = statementsOf(sql).map(({ start }) => start);
  if (starts.at(-1) === sql.length && /;.*\b(?:rollback|abort)\b/is.test(sql.slice(starts.at(-2)))) return undefined;
  const pieces: Piece[] = [];
  for (const [index, start] of starts.entries()) {
    const text = sql.slice(start, starts[index + 1]);
    const control = controlOf(text);
    const last = pieces.at(-1);
    if (last && !last.control && !control) last.text += text;
    else if (text) pieces.push({ text, control });
  }
  return pieces;
}
