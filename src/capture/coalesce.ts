/** Shares work among callers. Each gets the result of a run that began after its call, so none is stale. */
export function coalesce<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (next) return next;
    const started = running.then(() => {
      next = undefined;
      return work();
    });
    next = started;
    running = started.catch(() => {});
    return started;
  };
}
