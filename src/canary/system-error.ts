import { z } from "zod";

export const ErrorSource = z.enum(["sandbox", "agent", "user", "judge", "time", "unknown"]);
export type ErrorSource = z.infer<typeof ErrorSource>;

/** Something other than the agent's own work went wrong, so the attempt says nothing about the agent. */
export class SystemError extends Error {
  override name = "SystemError";
  /** Every other attempt would meet it too, as with a wrong key. */
  readonly lasting: boolean;

  constructor(
    readonly source: ErrorSource,
    message: string,
    options: { cause?: unknown; lasting?: boolean } = {},
  ) {
    super(message, { cause: options.cause });
    this.lasting = options.lasting ?? false;
  }
}
