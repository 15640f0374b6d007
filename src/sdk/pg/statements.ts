// Just enough of Postgres's lexer to tell where each statement of a text starts, and whether it can write rows.

/**
 * `write` may change rows. `procedure` may also commit. `boundary` may end a transaction or take back its marker.
 * `other` is left alone: SET TRANSACTION must come before any query, and VACUUM must run by itself.
 */
export type Effect = "write" | "procedure" | "boundary" | "other";

export interface Statement {
  start: number;
  effect: Effect;
}

const words = (list: string): Set<string> => new Set(list.split(/\s+/));

const WRITES = words("insert update delete merge truncate execute");
const QUERIES = words("select with values table explain declare (");
const BOUNDARIES = words("begin start commit end rollback abort prepare reset discard");

/** What may stand before a parenthesis in a query that only reads. Any other name may be a function that writes. */
const HARMLESS = words(`select from join where on using and or not in exists any all some as by over filter values
  union intersect except when then else case between like ilike having limit offset lateral distinct array row cast
  materialized group explain count sum min max avg coalesce nullif greatest least lower upper length round abs now
  extract date_trunc to_char concat substring trim unnest row_number rank array_agg string_agg json_agg jsonb_agg
  to_json to_jsonb row_to_json json_build_object jsonb_build_object json_build_array numeric varchar`);

const TOKEN =
  /--[^\n\r]*|\/\*|[eE]'|['"();]|\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$|[A-Za-z_\u0080-\uffff][\w$\u0080-\uffff]*(\s*\()?/g;

export function statementsOf(sql: string): Statement[] {
  const statements: Statement[] = [];
  let current: Statement | undefined;
  let [first, previous, depth] = ["", "", 0];
  TOKEN.lastIndex = 0;
  for (let match = TOKEN.exec(sql); match; match = TOKEN.exec(sql)) {
    const [text, parenthesis = ""] = match;
    if (text.startsWith("--")) continue;
    if (text === "/*") {
      TOKEN.lastIndex = endOfComment(sql, TOKEN.lastIndex);
      continue;
    }
    if (text === ";") {
      if (depth <= 0) current = undefined;
      continue;
    }
    const token = text.slice(0, text.length - parenthesis.length).toLowerCase();
    if (!current) {
      current = { start: match.index, effect: effectOf(token) };
      statements.push(current);
      [first, previous, depth] = [token, "", 0];
    }
    if (token === "'" || token === '"' || token === "e'" || token.startsWith("$")) {
      const end = endOfQuote(sql, TOKEN.lastIndex, text);
      // Where this string ends depends on a server setting, so nothing after it is touched.
      if (end === undefined) return [...statements, { start: sql.length, effect: "boundary" }];
      TOKEN.lastIndex = end;
    } else if (token === "(" || parenthesis) depth++;
    else if (token === ")") depth--;
    // The body of CREATE FUNCTION ... BEGIN ATOMIC holds semicolons of its own.
    if (first === "create" && (token === "case" || (token === "atomic" && previous === "begin"))) depth++;
    if (first === "create" && token === "end") depth--;

    if (QUERIES.has(first) && mayWrite(token, previous, parenthesis !== "")) current.effect = "write";
    if (first === "copy" && token === "from" && depth === 0) current.effect = "write";
    previous = token;
  }
  return statements;
}

/** Whether the text is no more than queries and transactions around them. */
export function onlyReads(sql: string): boolean {
  return statementsOf(sql).every(
    ({ start, effect }) =>
      start < sql.length &&
      (effect === "boundary" ||
        (effect === "other" && /^(?:select|with|values|table|show|set|\()/i.test(sql.slice(start)))),
  );
}

/** The name in a CALL, in lower case, where it is a plain word. */
export function procedureIn(sql: string): string | undefined {
  return /^call\s+(?:(?:\w+|"[^"]+")\s*\.\s*)?"?(\w+)/i.exec(sql)?.[1]?.toLowerCase();
}

/** Whether a DO block's own text may end its transaction. */
export function blockMayCommit(sql: string): boolean {
  return /^do\b/i.test(sql) && /\b(?:commit|rollback)\b/i.test(sql);
}

function effectOf(firstWord: string): Effect {
  if (WRITES.has(firstWord)) return "write";
  if (firstWord === "call" || firstWord === "do") return "procedure";
  return BOUNDARIES.has(firstWord) ? "boundary" : "other";
}

function mayWrite(token: string, previous: string, isCalled: boolean): boolean {
  // Postgres's own functions write no rows, and some refuse a transaction that has written, as a marker does.
  if (isCalled) return !HARMLESS.has(token) && !/^(?:pg|txid)_/.test(token);
  if (token === "(") return previous === '"';
  return WRITES.has(token) && previous !== "for" && previous !== "key";
}

function endOfComment(sql: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1; depth > 0; ) {
    const mark = marks.exec(sql);
    if (!mark) return sql.length;
    depth += mark[0] === "/*" ? 1 : -1;
  }
  return marks.lastIndex;
}

/** A doubled quote needs no care, except after E: it reads as two strings in a row. */
function endOfQuote(sql: string, from: number, opener: string): number | undefined {
  const escapes = /^e'$/i.test(opener);
  const closer = escapes ? "'" : opener;
  for (let at = sql.indexOf(closer, from); at !== -1; at = sql.indexOf(closer, at + 1)) {
    let backslashes = 0;
    while (closer === "'" && sql[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 1) {
      if (!escapes) return undefined;
    } else if (escapes && sql[at + 1] === "'") at++;
    else return at + closer.length;
  }
  return sql.length;
}
