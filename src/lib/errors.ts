/** The user's input is at fault, and the message says how. Commands exit with 2, routes answer 400. */
export class InputError extends Error {
  override name = "InputError";
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** Ends a request with a status and a message for the caller. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}
