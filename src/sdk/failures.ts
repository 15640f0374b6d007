// What goes wrong on the way to the monitor, and who is told.
import { errorText } from "./serialize.js";

const WARNING_INTERVAL_MS = 60_000;

/** A cause's text may quote an argument or a row, so `summary` says what happened without it. */
export class DeliveryError extends Error {
  constructor(
    readonly summary: string,
    cause?: unknown,
  ) {
    super(cause === undefined ? summary : `${summary}: ${errorText(cause)}`, { cause });
  }
}

/** Sending it again would end the same way. */
export class Refusal extends DeliveryError {}

/** Less might be taken. */
export class TooLarge extends Refusal {}

/** The other end closed the connection, as some proxies do at a body over their limit. */
export class HungUp extends DeliveryError {}

export type Report = (error: Error) => void;

export function reporter(onError?: Report): Report {
  let warnedAtMs = 0;
  const warn = (error: unknown): void => {
    if (Date.now() - warnedAtMs < WARNING_INTERVAL_MS) return;
    warnedAtMs = Date.now();
    process.emitWarning(summaryOf(error), "WritewatchWarning");
  };
  return (error) =>
    void Promise.resolve(error)
      .then(onError ?? warn)
      .catch((cause) => warn(new DeliveryError("onError threw", cause)));
}

/** Our own words, and then only the code or the name of somebody else's error. */
function summaryOf(error: unknown): string {
  if (error instanceof DeliveryError) {
    return error.cause instanceof Error ? `${error.summary}: ${summaryOf(error.cause)}` : error.summary;
  }
  const { code, name } = error as NodeJS.ErrnoException;
  return `${typeof code === "string" && /^[A-Z_]+$/.test(code) ? code : name} (set onError for its text)`;
}
