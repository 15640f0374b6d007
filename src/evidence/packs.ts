// A pack is one stored body with several spans or changes of one trace, a line each. Postgres compresses it, where one
// line is too small for that.

/** A longer line is a pack by itself, so that reading a short one never means reading much more. */
export const MAX_PACKED_LINE_BYTES = 16 * 1024;
export const MAX_PACK_BYTES = 128 * 1024;

/** JSON has no raw line break. With the comma, a pack between brackets is a JSON list. */
export const SEPARATOR = String.raw`E',\n'`;

/** SQL for the lines of a row's pack. An empty body has none. */
export const LINES = `string_to_table(body, ${SEPARATOR})`;

/** SQL for the list of how many JSON values each of those lines holds. */
export const ITEMS_EACH = "coalesce(items_each, ARRAY[items])";

/** SQL for the ids of the spans in a row of `spans`. */
export const SPAN_IDS = "coalesce(span_ids, ARRAY[span_id])";

/** SQL that counts the spans in some rows of `spans`. */
export const SPAN_COUNT = "(count(*) + coalesce(sum(cardinality(span_ids) - 1), 0))";

/** The columns that make a row of `spans` a pack, and SQL for their values in a group of `id`, `line` and `line_items`. */
export const SPAN_PACK = {
  columns: "span_id, span_ids, body, items, items_each",
  values: `min(id), CASE WHEN count(*) > 1 THEN array_agg(id) END, string_agg(line, ${SEPARATOR}),
    sum(line_items), CASE WHEN count(*) > 1 THEN array_agg(line_items) END`,
};

/** Gives each line the number of its pack. Lines with one key may share a pack, and a line with no key is alone. */
export function numberPacks(lines: string[], keys: (string | undefined)[]): number[] {
  const filling = new Map<string, { pack: number; length: number }>();
  return lines.map(({ length }, index) => {
    const key = keys[index];
    if (key === undefined || length > MAX_PACKED_LINE_BYTES) return index;
    let open = filling.get(key);
    if (!open || open.length + length > MAX_PACK_BYTES) {
      open = { pack: index, length: 0 };
      filling.set(key, open);
    }
    open.length += length;
    return open.pack;
  });
}

export function unpack<T>(body: string): T[] {
  return JSON.parse(`[${body}]`);
}
