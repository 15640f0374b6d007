// Decisions on their way to the monitor. The person goes on at once, and what is not saved stays in view until they say.
import type { ReviewsReply, Skipped, WithdrawalReply } from "../../reviews/schemas.js";
import type { Decision } from "../../runs/replies.js";
import { apiUrl, send } from "../lib/api.js";
import { type ListedRow, listsOfScope } from "./run-list.js";
import { Store } from "./store.js";

const RUNS_PER_REQUEST = 500;
const LOST = "writewatch-lost-saves";

/** A run as the person saw it. */
export interface SeenRun {
  id: string;
  revision: number;
  review?: Decision | null;
  reviewId?: number | null;
  assignee?: string | null;
}

export interface Save {
  scope: string;
  runs: SeenRun[];
  /** Null takes the decisions that stand back. */
  decision: Decision | null;
  /** Such as "Confirmed". */
  name: string;
  note?: string;
}

/** The part of a save that did not go through: for an error on the way, or because the monitor refused those runs. */
export interface Unsaved extends Save {
  key: number;
  error?: string;
  skipped?: Skipped[];
}

interface Saves {
  /** How many saves had not gone through when the tab was last reloaded or signed out. */
  lost: number;
  saving: number;
  unsaved: Unsaved[];
  /** The latest save, with the runs on which it stands. */
  saved?: Save;
}

export const saves = new Store<Saves>({ lost: Number(sessionStorage.getItem(LOST)), saving: 0, unsaved: [] });
let lastKey = 0;
let latest: Save | undefined;

// A session that ends takes the document with it. Only a count is carried over, as somebody else may sign in next.
addEventListener("pagehide", () => {
  const { lost, unsaved } = saves.state;
  if (lost + unsaved.length > 0) sessionStorage.setItem(LOST, String(lost + unsaved.length));
});
sessionStorage.removeItem(LOST);

export function discard(key: number): void {
  saves.set({ unsaved: saves.state.unsaved.filter((one) => one.key !== key) });
}

export const inBatches = <Item>(items: Item[]): Item[][] =>
  Array.from({ length: Math.ceil(items.length / RUNS_PER_REQUEST) }, (_, index) =>
    items.slice(index * RUNS_PER_REQUEST, (index + 1) * RUNS_PER_REQUEST),
  );

/** Gives the id of the decision that now stands on each run that it went through for. */
async function post(
  { scope, decision, note }: Save,
  batch: SeenRun[],
): Promise<[Map<string, number | null>, Skipped[]]> {
  if (!decision) {
    const runs = batch.map(({ id, reviewId }) => ({ id, reviewId }));
    const reply = await send<WithdrawalReply>("POST", apiUrl("/reviews/withdrawals", { scope }), { runs, note });
    return [new Map(reply.withdrawn.map((id) => [id, null])), reply.skipped];
  }
  const runs = batch.map(({ id, revision, reviewId = null }) => ({
    id,
    revision: revision || undefined,
    replaces: reviewId,
  }));
  const reply = await send<ReviewsReply>("POST", apiUrl("/reviews", { scope }), { runs, decision, note });
  return [new Map(reply.reviewed.map((id, index) => [id, reply.reviewIds[index] ?? null])), reply.skipped];
}

export async function save(wanted: Save): Promise<void> {
  const { scope, runs, decision } = wanted;
  const key = ++lastKey;
  latest = wanted;
  const show = (rowOf: (run: SeenRun) => Partial<ListedRow>, saving?: boolean): void => {
    for (const list of listsOfScope(scope)) list.patch(new Map(runs.map((run) => [run.id, rowOf(run)])), saving);
  };
  saves.set({ saving: saves.state.saving + 1, saved: undefined });
  show(() => ({ review: decision }), true);

  const done = new Map<string, number | null>();
  const skipped = new Map<string, Skipped>();
  let error: string | undefined;
  try {
    for (const batch of inBatches(runs)) {
      const [reviewIds, refused] = await post(wanted, batch);
      for (const [id, reviewId] of reviewIds) done.set(id, reviewId);
      for (const one of refused) skipped.set(one.id, one);
    }
  } catch (failure) {
    error = (failure as Error).message;
  }

  show(({ id, review = null }) => {
    if (done.has(id)) return { review: decision, reviewId: done.get(id), assignee: null, changed: false };
    const standing = skipped.get(id)?.standing;
    return standing ? { review: standing.decision } : { review, changed: skipped.has(id) };
  });
  const rest = runs.filter(({ id }) => !done.has(id));
  const refusal = (isConflict: boolean): Unsaved => {
    const refused = rest.filter(({ id }) => skipped.has(id) && Boolean(skipped.get(id)?.standing) === isConflict);
    return { ...wanted, key: ++lastKey, runs: refused, skipped: refused.map(({ id }) => skipped.get(id) as Skipped) };
  };
  const earlier = saves.state.unsaved.map((one) =>
    one.scope === scope && one.key < key
      ? {
          ...one,
          runs: one.runs.filter(({ id }) => !done.has(id)),
          skipped: one.skipped?.filter(({ id }) => !done.has(id)),
        }
      : one,
  );
  const failed = { ...wanted, key, runs: rest.filter(({ id }) => !skipped.has(id)), error };
  const standing = runs
    .filter(({ id }) => done.has(id))
    .map((run) => ({ ...run, review: decision, reviewId: done.get(run.id) }));
  saves.set({
    saving: saves.state.saving - 1,
    unsaved: [...earlier, failed, refusal(true), refusal(false)].filter((one) => one.runs.length > 0),
    ...(latest === wanted && standing.length > 0 && { saved: { ...wanted, runs: standing } }),
  });
}
