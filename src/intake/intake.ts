import { insertSpans } from "../evidence/spans.js";
import type { Scope } from "../model/scope.js";
import type { Span } from "../model/span.js";
import type { Redactor } from "../redaction/redact.js";
import type { Sql } from "../store/db.js";
import { packed } from "./packed.js";
import type { IntakeSettings } from "./settings.js";

/** Where spans go, whichever way they came. */
export interface Intake {
  settings: IntakeSettings;
  /** The scope of a `writewatch-scope` header: production without one. An unknown one is an InputError. */
  scopeOf(header: string | undefined): Promise<Scope>;
  /** Redacts and stores spans. Once it resolves, they may be acknowledged. */
  ingest(scope: Scope, spans: Span[]): Promise<void>;
}

export function createIntake(
  options: Omit<Intake, "ingest"> & { db: Sql; redactor: Redactor; onStored(): void },
): Intake {
  const { settings, scopeOf, db, redactor, onStored } = options;
  return {
    settings,
    scopeOf,
    async ingest(scope, spans) {
      if (spans.length === 0) return;
      await insertSpans(db, scope, redactor.spans(spans, packed)).catch(withoutValues);
      onStored();
    },
  };
}

/** A driver's error can carry the statement's parameters and the failing row, and whoever catches it logs it whole. */
function withoutValues(error: unknown): never {
  if (error instanceof Error) {
    for (const field of ["params", "detail", "where", "internalQuery"]) Reflect.deleteProperty(error, field);
  }
  throw error;
}
