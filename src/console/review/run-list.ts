// A list of runs that holds still while somebody works through it, on its own page or from run to run.
import { useEffect } from "react";
import type { ListedSummary, RunSummary, RunsPage } from "../../runs/replies.js";
import { type ApiError, apiUrl, get } from "../lib/api.js";
import type { Query } from "../lib/location.js";
import { Store, useStore } from "./store.js";

export const PAGE = 50;
const REFRESH_MS = 10_000;
/** More is read once the place is this close to the end. */
const AHEAD = 10;
/** A place further down than this is not read up to. The list starts there instead. */
const MAX_CATCH_UP = 1000;
/** How long a search for a value goes on before it waits to be asked again. */
const SEARCH_MS = 3000;

export interface ListedRow extends ListedSummary {
  /** It is kept as it was seen, and the monitor now says otherwise. */
  changed?: boolean;
}

interface ListState {
  /** Undefined until the first answer. Runs that were decided here stay, so that one can step back to them. */
  rows?: ListedRow[];
  next: string | null;
  /** The cursor of the run that the person is at. */
  place?: string;
  selection: ReadonlySet<string>;
  /** How many runs there are above the first row, up to a page. */
  newer: number;
  searched?: RunsPage["searched"];
  reading: boolean;
  error?: ApiError;
}

/** Above zero where `a` comes after `b`. A cursor is a start in microseconds, and a key. */
function compare(a: string, b: string): number {
  const keyOf = (cursor: string): number => Number(cursor.slice(cursor.indexOf("_") + 1));
  return Number.parseInt(b, 10) - Number.parseInt(a, 10) || keyOf(b) - keyOf(a);
}

/** The cursor of a page that starts with the run at this one. */
const including = (cursor: string): string => cursor.replace(/\d+$/, (key) => String(Number(key) + 1));

export class RunList extends Store<ListState> {
  private reads: Promise<void> = Promise.resolve();
  private refreshing = false;
  /** When each row was last changed from here. An answer that was asked for earlier does not overwrite it. */
  private readonly patchedAt = new Map<string, number>();

  constructor(readonly filters: Query) {
    super({ next: null, selection: new Set(), newer: 0, reading: false });
  }

  /** Whether a run leaves it once it is decided. */
  get isQueue(): boolean {
    return this.filters.review === "open";
  }

  get shown(): ListedRow[] {
    return (this.state.rows ?? []).filter(({ review }) => !this.isQueue || !review);
  }

  /** The run at the place or, once that has left the list, the nearest. */
  get current(): ListedRow | undefined {
    const { place } = this.state;
    if (!place) return undefined;
    const { shown } = this;
    return shown.find(({ cursor }) => compare(cursor, place) >= 0) ?? (this.state.next ? undefined : shown.at(-1));
  }

  after(place: string): ListedRow[] {
    return this.shown.filter(({ cursor }) => compare(cursor, place) > 0);
  }

  /** The run above a place, decided or not. */
  before(place: string): ListedRow | undefined {
    return this.state.rows?.findLast(({ cursor }) => compare(cursor, place) < 0);
  }

  toggle(id: string): void {
    const selection = new Set(this.state.selection);
    if (!selection.delete(id)) selection.add(id);
    this.set({ selection });
  }

  /** Changes rows ahead of the monitor. While they are `saving`, nothing that it says overwrites them. */
  patch(changes: Map<string, Partial<ListedRow>>, saving = false): void {
    for (const id of changes.keys()) {
      this.patchedAt.set(id, saving ? Number.POSITIVE_INFINITY : performance.now());
    }
    const current = this.current;
    const rows = this.state.rows?.map((row) => (changes.has(row.id) ? { ...row, ...changes.get(row.id) } : row));
    // A row that comes back above the current one must not take its place.
    this.set({ rows, place: current?.cursor ?? this.state.place });
  }

  noteAssignees(assignees: Map<string, string | null>): void {
    const noted = (row: ListedRow): ListedRow =>
      assignees.has(row.id) ? { ...row, assignee: assignees.get(row.id) ?? null } : row;
    this.set({ rows: this.state.rows?.map(noted) });
  }

  /** Notes that the person has this run before them, on its own page. */
  visit({ id, cursor, revision, verdict, silent, review, reviewId, rules, headline }: RunSummary): void {
    const seen = { revision, verdict, silent, review, reviewId, rules, headline, changed: false };
    const isSaving = this.patchedAt.get(id) === Number.POSITIVE_INFINITY;
    const rows = this.state.rows?.map((row) => (row.id === id && !isSaving ? { ...row, ...seen } : row));
    this.set({ rows, place: this.state.rows?.find((row) => row.id === id)?.cursor ?? cursor });
  }

  more(): Promise<void> {
    const { next } = this.state;
    return this.inTurn(async () => {
      if (next && next === this.state.next) await this.readOn(PAGE);
    });
  }

  /** Reads on until some runs that are `wanted` follow the place. */
  reach(place: string, wanted: (row: ListedRow) => boolean = () => true): Promise<void> {
    return this.inTurn(async () => {
      if (!this.state.rows) await this.readOn(PAGE);
      const endMs = performance.now() + SEARCH_MS;
      for (let read = 0; this.state.next && this.after(place).filter(wanted).length < AHEAD; ) {
        const isFar = compare(place, this.state.next) > 0;
        if (isFar && (read >= MAX_CATCH_UP || performance.now() > endMs))
          this.set({ rows: [], next: including(place) });
        else if (!isFar && performance.now() > endMs) return;
        read += await this.readOn(isFar ? 4 * PAGE : PAGE);
      }
    });
  }

  /** Starts again from the newest run. */
  restart(): Promise<void> {
    return this.inTurn(async () => {
      this.set({ rows: undefined, next: null, place: undefined, selection: new Set(), newer: 0, searched: undefined });
      await this.readOn(PAGE);
    });
  }

  /** Reads the top and the rows about the place again: two pages, however long the list is. */
  refresh(): Promise<void> {
    if (this.refreshing) return this.reads;
    this.refreshing = true;
    return this.inTurn(async () => {
      this.refreshing = false;
      if (!this.state.rows) return void (await this.readOn(PAGE));
      if (this.filters.value) return;
      const askedMs = performance.now();
      const top = await this.read(undefined, PAGE);
      const [first] = this.state.rows;
      const isAtWork = this.shown.length > 0 && (this.state.place || this.state.selection.size > 0);
      if (!first || (!isAtWork && this.shown.length <= PAGE)) {
        this.merge(undefined, { ...top, next: null }, askedMs);
        return this.set({ next: top.next, newer: 0 });
      }
      const known = top.items.filter(({ cursor }) => compare(cursor, first.cursor) >= 0);
      this.set({ newer: top.items.length - known.length });
      this.merge(undefined, { ...top, items: known }, askedMs);
      const { shown, current } = this;
      if (
        !current ||
        !top.next ||
        compare(shown[shown.indexOf(current) + AHEAD]?.cursor ?? current.cursor, top.next) < 0
      )
        return;
      const from = including((shown[Math.max(0, shown.indexOf(current) - 2 * AHEAD)] as ListedRow).cursor);
      this.merge(from, await this.read(from, PAGE), askedMs);
    });
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    this.reads = this.reads.then(work).catch((error: ApiError) => this.set({ error, reading: false }));
    return this.reads;
  }

  private async read(cursor: string | undefined, limit: number): Promise<RunsPage> {
    const page = await get<RunsPage>(apiUrl("/runs", { ...this.filters, cursor, limit }));
    if (this.state.error) this.set({ error: undefined });
    return page;
  }

  /** Adds up to `limit` runs at the end, and says how many. */
  private async readOn(limit: number): Promise<number> {
    const endMs = performance.now() + SEARCH_MS;
    let found = 0;
    this.set({ reading: true });
    do {
      const { next, searched } = this.state;
      const askedMs = performance.now();
      const page = await this.read(next ?? undefined, limit - found);
      found += page.items.length;
      this.merge(next ?? undefined, page, askedMs);
      const runs = (searched?.runs ?? 0) + (page.searched?.runs ?? 0);
      this.set({
        next: page.next,
        searched: page.searched && { runs, backTo: page.searched.backTo ?? searched?.backTo ?? null },
      });
    } while (this.state.next && found < limit && performance.now() < endMs);
    this.set({ reading: false });
    return found;
  }

  /**
   * Puts a page in place of the rows in its range. The current run and the selected ones stay as they were seen, so
   * that a decision is never turned on another run or a newer revision.
   */
  private merge(from: string | undefined, page: RunsPage, askedMs: number): void {
    const { rows = [], selection, next } = this.state;
    const { current } = this;
    const fresh = new Map<string, ListedRow>(page.items.map((item) => [item.id, item]));
    const merged = rows.flatMap((row): ListedRow[] => {
      const now = fresh.get(row.id);
      fresh.delete(row.id);
      const inRange = (!from || compare(row.cursor, from) > 0) && (!page.next || compare(row.cursor, page.next) <= 0);
      const isDecidedHere = this.isQueue && row.review && !now;
      if ((!inRange && !now) || isDecidedHere || (this.patchedAt.get(row.id) ?? 0) > askedMs) return [row];
      if (row !== current && !selection.has(row.id)) return now ? [now] : [];
      const changed = now?.revision !== row.revision || now.reviewId !== row.reviewId;
      return [{ ...row, assignee: now ? now.assignee : row.assignee, changed }];
    });
    this.set({
      rows: [...merged, ...fresh.values()].sort((a, b) => compare(a.cursor, b.cursor)),
      next: next && page.next && compare(next, page.next) > 0 ? next : page.next,
      place: current?.cursor ?? this.state.place,
    });
  }
}

const MAX_LISTS = 8;
const lists = new Map<string, RunList>();

/** The lists that were lately worked on keep their places. */
export function listOf(filters: Query): RunList {
  const key = apiUrl("/runs", filters);
  const list = lists.get(key) ?? new RunList(filters);
  lists.delete(key);
  lists.set(key, list);
  for (const old of [...lists.keys()].slice(0, -MAX_LISTS)) lists.delete(old);
  return list;
}

export const listsOfScope = (scope: string): RunList[] =>
  [...lists.values()].filter(({ filters }) => (filters.scope ?? "production") === scope);

/** Follows a list, and keeps it fresh while it is in view. */
export function useRunList(list: RunList | undefined): ListState | undefined {
  useEffect(() => {
    if (!list) return;
    void list.refresh();
    const timer = setInterval(() => document.hidden || list.refresh(), REFRESH_MS);
    return () => clearInterval(timer);
  }, [list]);
  return useStore(list);
}
