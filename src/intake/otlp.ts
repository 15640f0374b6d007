import { InputError } from "../lib/errors.js";
import type { Span } from "../model/span.js";
import { decodeJson } from "./json.js";
import { packed } from "./packed.js";
import { decodeProtobuf } from "./protobuf.js";
import { IntakeSettings } from "./settings.js";
import { readSpan } from "./span.js";

export type Encoding = "protobuf" | "json";

export interface Batch {
  spans: Span[];
  rejected: number;
  /** Why the first of the rejected spans was rejected. With none rejected, a warning. */
  message?: string;
}

const DEFAULT_LIMITS = IntakeSettings.parse({});
/** The items of one request that wait for the store as they are. The rest wait as text. */
export const PARSED_ITEMS = 50_000;

/** Reads an OTLP trace export request. A bad span is counted and left out; a bad request is an InputError. */
export function readOtlp(bytes: Uint8Array, encoding: Encoding, limits: IntakeSettings = DEFAULT_LIMITS): Batch {
  if (bytes.length > limits.maxBodyBytes) throw new InputError(`the body is over ${limits.maxBodyBytes} bytes`);
  const batch: Batch = { spans: [], rejected: 0 };
  let items = 0;
  const decode = encoding === "json" ? decodeJson : decodeProtobuf;
  decode(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), limits, (raw) => {
    const place = batch.spans.length + batch.rejected + 1;
    if (place > limits.maxSpans) throw new InputError(`the body holds more than ${limits.maxSpans} spans`);
    const span = typeof raw === "string" ? raw : readSpan(raw);
    if (typeof raw !== "string") items += raw.budget.spent;
    if (typeof span !== "string") {
      batch.spans.push(items > PARSED_ITEMS ? packed(span) : span);
      if (span.gaps) batch.message ??= span.gaps[0];
    } else if (batch.rejected++ === 0) batch.message = `Span ${place} of the request was rejected: ${span}.`;
  });
  return batch;
}
