import type { Span } from "../model/span.js";

export type Names = Pick<Span, "traceId" | "runId" | "conversationId">;

/** The characters that are remembered for all traces and runs together, and for one of them. */
const MAX_CHARS = 8_000_000;
const MAX_CHARS_EACH = 50_000;
/** About what an entry of a set takes beside its text. */
const ENTRY_CHARS = 50;

/**
 * The values that were lately hashed in each trace, run and conversation. A message often repeats one on another
 * span, which may come in a later request. They stay in this process's memory, and the oldest are forgotten.
 */
export class RecentValues {
  private readonly byName = new Map<string, { texts: Set<string>; chars: number }>();
  private chars = 0;

  add(span: Names, texts: Iterable<string>): void {
    for (const text of texts) for (const name of namesOf(span)) this.addOne(name, text);
    for (const [name, { chars }] of this.byName) {
      if (this.chars <= MAX_CHARS) break;
      this.byName.delete(name);
      this.chars -= chars;
    }
  }

  of(span: Names): Set<string> {
    return new Set(namesOf(span).flatMap((name) => [...(this.byName.get(name)?.texts ?? [])]));
  }

  private addOne(name: string, text: string): void {
    const entry = this.byName.get(name) ?? { texts: new Set<string>(), chars: 0 };
    const chars = text.length + ENTRY_CHARS;
    if (entry.texts.has(text) || entry.chars + chars > MAX_CHARS_EACH) return;
    // A copy, since a piece of a request's text would keep all of it in memory.
    entry.texts.add(structuredClone(text));
    entry.chars += chars;
    this.chars += chars;
    this.byName.delete(name);
    this.byName.set(name, entry);
  }
}

function namesOf({ traceId, runId, conversationId }: Names): string[] {
  return [traceId, runId, conversationId].filter((name) => name !== undefined);
}
