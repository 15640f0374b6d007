// Writes one source's rows down as the data of the undo program.

import { endOfCommit, quoteName, quoteText, withoutSchema } from "../capture/names.js";
import { plural } from "../engine/judge/wording.js";
import type { Row } from "../lib/json.js";
import type { RunChange } from "../model/change.js";
import type { Coverage } from "../model/evidence.js";
import { nameInSource } from "../model/table-names.js";
import { UNDO_PROGRAM } from "./undo-program.js";
import { changedColumns, describeRow, exactImage, isRedacted, refusalOf, type UndoRow } from "./undo-rows.js";

interface Undo {
  source: string;
  schema: string | undefined;
  watched: Coverage["tables"];
  /** The rows to put back, which are among `all` those that the run changed. */
  wanted: UndoRow[];
  all: UndoRow[];
}

/** A state of a row, and the change that ended it. */
interface State {
  image: Row | null;
  until?: RunChange;
}

export function undoBlock({ source, schema, watched, wanted, all }: Undo): string {
  const undone = new Set(wanted);
  // A trigger or a cascade writes in the transaction of its cause, and after it. Causes are listed first.
  const commitsOf = ({ history }: UndoRow): string[] => history.map(({ position = "" }) => endOfCommit(position));
  const commits = new Set(wanted.flatMap(commitsOf));
  const rows = all
    .filter((row) => commitsOf(row).some((commit) => commits.has(commit)))
    .sort((a, b) => byPosition(a.history.at(-1), b.history.at(-1)));
  const tables = [...new Set(rows.map(({ table }) => table))];
  const states = rows.map((row) => statesOf(row, undone.has(row)));
  const items = rows.map((row, at) => ({
    row: describeRow(row),
    table: tables.indexOf(row.table) + 1,
    ...itemOf(row, states[at] as State[]),
    stays: undone.has(row) ? undefined : true,
  }));
  const replay = states
    .flat()
    .flatMap(({ until }, at) => (until ? { until, number: at + 1 } : []))
    .sort((a, b) => byPosition(b.until, a.until));

  const fullName = (table: string): [schema: string, name: string] => {
    const name = nameInSource(table, schema);
    return [withoutSchema(name) === name ? "public" : name.slice(0, name.indexOf(".")), withoutSchema(name)];
  };
  const sqlNames = tables.map((table) => quoteText(fullName(table).map(quoteName).join(".")));
  const seen = watched !== "all" && [...new Set([...tables, ...watched])].map((table) => fullName(table).join("."));
  const body = `
DECLARE
  -- Tables to neither put back nor check, such as a log that triggers write. For example: '{audit.log}'
  leave_alone regclass[] := '{}';
  tables regclass[] := ARRAY[${sqlNames.join(", ")}];
  -- A row's states go back in time: first as the run left it, and last as it was. Null is no row.
  changed jsonb := ${dollarQuoted("rows", `[\n${items.map((item) => `    ${JSON.stringify(item)}`).join(",\n")}\n  ]`)};
  -- The states by their number in that list, in the reverse order of the run.
  replay int[] := '{${replay.map(({ number }) => number).join(",")}}';
  watched text[] := ${seen ? `ARRAY[${seen.map(quoteText).join(", ")}]` : "NULL"};

${UNDO_PROGRAM}
`;
  return `-- Puts back ${plural(wanted.length, "row")} in source ${JSON.stringify(source)}, exactly as before the run, or changes nothing.
DO ${dollarQuoted("undo", body)};`;
}

function byPosition(a: RunChange | undefined, b: RunChange | undefined): number {
  const [first = "", second = ""] = [a?.position, b?.position];
  return Number(first > second) - Number(first < second);
}

function dollarQuoted(name: string, text: string): string {
  let tag = `$${name}`;
  while (text.includes(tag)) tag += "_";
  return `${tag}$${text}${tag}$`;
}

/**
 * Latest first. Those between the ends only get the row past unique keys and foreign keys, so any may be left out.
 * A row that stays needs none, unless it was updated: a trigger or a cascade may take that back with its cause.
 */
function statesOf(row: UndoRow, isUndone: boolean): State[] {
  const { history, before, after } = row;
  if (!isUndone && (!before || !after || refusalOf(row))) return [{ image: null }];
  const earlier = history.map((until) => ({ image: exactImage(until, "before"), until })).reverse();
  const isKnown = history.every((step) => !isRedacted(step.before));
  return [{ image: after }, ...(isKnown ? earlier : earlier.slice(-1))];
}

/** Each value is the text that Postgres reads, or a list as JSON. */
function itemOf({ keyColumns, history, before, after }: UndoRow, states: State[]): object {
  const images = states.map(({ image }) => image).filter((image) => image !== null);
  const [latest = {}] = images;
  const hidden = Object.keys(latest).filter((column) => isRedacted(latest[column]));
  const textsOf = (image: Row): object =>
    Object.fromEntries(
      Object.entries(image)
        .filter(([column]) => !hidden.includes(column))
        .map(([column, value]) => [
          column,
          value === null || typeof value === "string" ? value : JSON.stringify(value),
        ]),
    );
  return {
    did: [...new Set(history.map(({ op }) => op))],
    key: keyColumns,
    set: before && after ? [...new Set(images.flatMap((image) => changedColumns(latest, image)))] : undefined,
    states: states.map(({ image }) => image && textsOf(image)),
    hidden: hidden.length > 0 ? hidden : undefined,
    exactJson: history.every(({ texts }) => texts) || undefined,
  };
}
