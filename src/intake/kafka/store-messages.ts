import type { KafkaMessage } from "kafkajs";
import type { Encoding } from "../../kafka/settings.js";
import { InputError, messageOf } from "../../lib/errors.js";
import { SCOPE_HEADER } from "../../model/protocol.js";
import type { Span } from "../../model/span.js";
import type { Intake } from "../intake.js";
import { type Batch, readOtlp } from "../otlp.js";
import { readPlainEvent } from "../plain-event.js";
import type { IntakeSettings } from "../settings.js";
import { UNREADABLE_HEADER } from "./codecs.js";
import type { Refusals } from "./dead-letters.js";

type Read = { message: KafkaMessage; spans: Span[] };

const SPANS_PER_COMMIT = 2000;

/** Stores the messages' spans, and gives those that can never be stored whole. Throws when the store is down. */
export async function storeMessages(intake: Intake, encoding: Encoding, messages: KafkaMessage[]): Promise<Refusals> {
  const refusals: Refusals = new Map();
  const byScopeHeader = new Map<string | undefined, Read[]>();
  let held = 0;
  const commit = async (): Promise<void> => {
    for (const [header, reads] of byScopeHeader) await ingest(intake, header, reads, refusals);
    byScopeHeader.clear();
    held = 0;
  };
  for (const message of messages) {
    try {
      const { spans, rejected, message: why } = decode(message, encoding, intake.settings);
      if (rejected > 0) refusals.set(message, `${rejected} of ${rejected + spans.length} spans were left out. ${why}`);
      const read = { message, spans };
      const header = message.headers?.[SCOPE_HEADER]?.toString();
      if (!byScopeHeader.get(header)?.push(read)) byScopeHeader.set(header, [read]);
      held += spans.length;
    } catch (error) {
      refusals.set(message, `not readable as ${encoding}: ${messageOf(error)}`);
    }
    if (held >= SPANS_PER_COMMIT) await commit();
  }
  await commit();
  return refusals;
}

function decode({ value, headers }: KafkaMessage, encoding: Encoding, limits: IntakeSettings): Batch {
  if (value === null) throw new InputError(headers?.[UNREADABLE_HEADER]?.toString() ?? "it has no value");
  if (encoding === "event_json") return { spans: [readPlainEvent(value, limits)], rejected: 0 };
  return readOtlp(value, encoding === "otlp_json" ? "json" : "protobuf", limits);
}

/** Halves a group that the store refuses, until the messages at fault stand alone. */
async function ingest(intake: Intake, header: string | undefined, reads: Read[], refusals: Refusals): Promise<void> {
  let scopeKnown = false;
  try {
    const scope = await intake.scopeOf(header);
    scopeKnown = true;
    await intake.ingest(
      scope,
      reads.flatMap(({ spans }) => spans),
    );
  } catch (error) {
    if (!wouldRecur(error)) throw error;
    if (scopeKnown && reads.length > 1) {
      await ingest(intake, header, reads.slice(0, reads.length >> 1), refusals);
      await ingest(intake, header, reads.slice(reads.length >> 1), refusals);
    } else {
      for (const { message } of reads) refusals.set(message, `refused: ${messageOf(error)}`);
    }
  }
}

/** Whether the input is at fault. Postgres says so with the classes 22 (bad data) and 54 (past a limit). */
function wouldRecur(error: unknown): boolean {
  if (error instanceof InputError || error instanceof RangeError) return true;
  return /^(22|54)\w{3}$/.test(String((error as { code?: unknown }).code));
}
