/** The user's input is at fault, and the message says how. Commands exit with 2, routes answer 400. */
export class InputError extends Error {
  override name = "InputError";
}

/** Wrong input, with what is wrong by the name of the request's field. A form shows each beside its field. */
export class FieldError extends InputError {
  constructor(
    readonly fields: Record<string, string>,
    message: string = Object.values(fields).join("; "),
  ) {
    super(message);
  }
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
    /** As in `FieldError`. */
    readonly fields?: Record<string, string>,
  ) {
    super(message);
  }
}
