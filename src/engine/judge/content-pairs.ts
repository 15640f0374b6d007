// Pairs required changes that have no key with the rows that fit them, in about linear time.

import { RowIndex } from "./row-index.js";

/** How many rows a description that fits none is held against, from each place where its row may be. */
const MAX_COMPARED = 30;

export interface ContentRules<Want, Got> {
  /** A row fits only if it has the description's keys. Undefined may be any. */
  keyOf(got: Got, column: string): string | undefined;
  keysOf(want: Want, sample: Got): Map<string, string | undefined>;
  fits(want: Want, got: Got): boolean;
  distance(want: Want, got: Got): number;
  /** The same for descriptions that fit the same rows. */
  contentOf(want: Want): string;
}

/** As many as can be get a row that fits. Each of the rest gets the nearest row that is left, if there is one. */
export function pairByContent<Want, Got>(wants: Want[], rows: Got[], rules: ContentRules<Want, Got>): Map<Got, Want> {
  const owners = new Map<Got, Want>();
  const [sample] = rows;
  if (sample === undefined) return owners;
  const index = new RowIndex(rows, rules.keyOf);
  const places = new Map(rows.map((got, place) => [got, place]));
  const inOrder = (some: Iterable<Got>): Got[] =>
    [...some].sort((a, b) => (places.get(a) as number) - (places.get(b) as number));

  // A row that is taken stays taken, so each list is read on from where its taken rows end.
  const starts = new Map<Got[], number>();
  function* free(list: Got[]): Generator<Got> {
    let start = starts.get(list) ?? 0;
    while (start < list.length && owners.has(list[start] as Got)) start++;
    starts.set(list, start);
    for (let at = start; at < list.length; at++) if (!owners.has(list[at] as Got)) yield list[at] as Got;
  }
  function firstFree(list: Got[], count: number, test: (got: Got) => boolean = () => true): Got[] {
    const found: Got[] = [];
    for (const got of free(list)) if (test(got) && found.push(got) === count) break;
    return found;
  }

  // What one search could not free, the next cannot either, until some row has moved.
  const triedRows = new Set<Got>();
  const triedContents = new Set<string>();
  function place(want: Want): boolean {
    const content = rules.contentOf(want);
    if (triedContents.has(content)) return false;
    const buckets = index.buckets(rules.keysOf(want, sample as Got));
    const fits = (got: Got): boolean => rules.fits(want, got);
    let [got] = inOrder(buckets.flatMap((bucket) => firstFree(bucket, 1, fits)));
    if (got === undefined) {
      // A loose description may have the row that a stricter one needs, so a taken row's owner is asked to move on.
      const taken = inOrder(buckets.flat().filter((row) => !triedRows.has(row) && fits(row)));
      triedContents.add(content);
      for (const row of taken) triedRows.add(row);
      got = taken.find((row) => place(owners.get(row) as Want));
      if (got === undefined) return false;
      triedContents.clear();
      triedRows.clear();
    }
    owners.set(got, want);
    return true;
  }

  for (const want of wants.filter((one) => !place(one))) {
    if (owners.size === rows.length) break;
    const sharingAValue = [...rules.keysOf(want, sample)].flatMap((entry) => index.buckets(new Map([entry])));
    const likely = new Set([rows, ...sharingAValue].flatMap((list) => firstFree(list, MAX_COMPARED)));
    const scored = inOrder(likely).map((got) => ({ got, distance: rules.distance(want, got) }));
    owners.set(scored.reduce((best, next) => (next.distance < best.distance ? next : best)).got, want);
  }
  return owners;
}
