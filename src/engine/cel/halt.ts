// The ways in which an expression ends without a value.

/** The evidence does not tell. Not an Error, since it is common and a stack trace is costly. */
export class NotKnown {
  constructor(readonly why: string) {}
}

/** The rule is at fault, as when it multiplies text. */
export class RuleError extends Error {}

/** Maps every item, and only then gives up on what is not known, so that one round meets all missing lookups. */
export function mapAll<T, U>(items: readonly T[], map: (item: T) => U): U[] {
  const results: U[] = [];
  let notKnown: NotKnown | undefined;
  for (const item of items) {
    try {
      results.push(map(item));
    } catch (error) {
      if (!(error instanceof NotKnown)) throw error;
      notKnown ??= error;
    }
  }
  if (notKnown) throw notKnown;
  return results;
}

/** Whether any item passes. One that does settles the matter, whatever is not known of the others. */
export function anyOf<T>(items: readonly T[], test: (item: T) => boolean): boolean {
  let notKnown: NotKnown | undefined;
  for (const item of items) {
    try {
      if (test(item)) return true;
    } catch (error) {
      if (!(error instanceof NotKnown)) throw error;
      notKnown ??= error;
    }
  }
  if (notKnown) throw notKnown;
  return false;
}

export function orNotKnown<T>(get: () => T): T | NotKnown {
  try {
    return get();
  } catch (error) {
    if (error instanceof NotKnown) return error;
    throw error;
  }
}
