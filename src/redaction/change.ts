import { canonicalJson, type Row } from "../lib/json.js";
import type { Change, ExactTexts } from "../model/change.js";

type Images = Pick<Change, "key" | "before" | "after" | "texts">;

/** A value's exact text would give it away, so that goes wherever `hide` drops or alters the value. */
export function redactChange<T extends Images>(change: T, hide: (row: Row) => Row): T {
  const { key, before, after, texts } = change;
  const hidden = { ...change, key: hide(key), before: before && hide(before), after: after && hide(after) };
  if (!texts) return hidden;
  const sides = (Object.keys(texts) as (keyof ExactTexts)[]).map((side) => {
    const [was, is] = [change[side] ?? {}, hidden[side] ?? {}];
    const isShown = (column: string): boolean =>
      Object.hasOwn(is, column) && (is === was || canonicalJson(is[column]) === canonicalJson(was[column]));
    return [side, Object.fromEntries(Object.entries(texts[side] ?? {}).filter(([column]) => isShown(column)))];
  });
  return { ...hidden, texts: Object.fromEntries(sides) };
}
