// The ways in which an expression ends without a value.

/** The evidence does not tell. Not an Error, since it is common and a stack trace is costly. */
export class NotKnown {
  constructor(readonly why: string) {}
}

/** The rule is at fault, as when it multiplies text. */
export class RuleError extends Error {}

/** A fault that someone must hear of, even where the other side of `&&` or `||` settles the matter. */
export class FatalRuleError extends RuleError {}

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

/** As `anyOf`, and an item that passes also outweighs another's error, as in CEL's `||`. */
export function anyDespiteErrors<T>(items: readonly T[], test: (item: T) => boolean): boolean {
  let halt: NotKnown | RuleError | undefined;
  for (const item of items) {
    try {
      if (test(item)) return true;
    } catch (error) {
      if (error instanceof FatalRuleError || !(error instanceof NotKnown || error instanceof RuleError)) throw error;
      if (!halt || (error instanceof RuleError && halt instanceof NotKnown)) halt = error;
    }
  }
  if (halt) throw halt;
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
