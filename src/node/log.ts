// Logs go to systems that erasure cannot reach, so below `debug` they hold no row value, argument or message.
import type { Logger } from "pino";
import { messageOf } from "../lib/errors.js";

const LEFT_OUT = "(left out below log level debug)";
const MAX_CAUSES = 5;
/** Postgres's classes for a value that it cannot take, and for a trigger's own exception. Their messages quote data. */
const QUOTING_CODE = /^(22|P0)\w{3}$/;
/** The same, and JavaScript's parsers, where only an error's text is left. */
const QUOTING_TEXT =
  /(?<=invalid input \w+ for [^:]{1,100}: |out of range: ).*|(?<=value )".*"(?= is out of range)|Unexpected token .* is not valid JSON|(?<=Cannot convert ).*(?= to a BigInt)/gs;

const withoutQuotes = (text: unknown): unknown =>
  typeof text === "string" ? text.replace(QUOTING_TEXT, LEFT_OUT) : text;

/** Only fields that are known to hold names. A driver adds others, such as `detail`, `where` and `params`. */
function describe(error: unknown, depth = 0): object {
  const { name, code, syscall, table, column, constraint, routine, stack, cause } = Object(error);
  const message = messageOf(error);
  const frames = typeof stack === "string" ? stack.replace(message, "").match(/^ {4}at .*$/gm) : null;
  return {
    type: name,
    message: QUOTING_CODE.test(String(code)) ? LEFT_OUT : withoutQuotes(message),
    ...{ code, syscall, table, column, constraint, routine },
    stack: frames?.join("\n"),
    cause: cause && depth < MAX_CAUSES ? describe(cause, depth + 1) : undefined,
  };
}

export function withoutValues(log: Logger): Logger {
  if (log.isLevelEnabled("debug")) return log;
  const serializers = { err: (error: unknown) => describe(error), problem: withoutQuotes, reason: withoutQuotes };
  return log.child({}, { serializers });
}
