import type { Logger } from "pino";
import type { Redactor } from "../audit/redact.js";
import type { Sources } from "../capture/sources.js";
import type { Scope } from "../model/scope.js";
import type { Span } from "../model/span.js";
import type { RuleBook } from "../rules/rule-book.js";
import type { Settings } from "../settings/schema.js";
import type { Db } from "../store/db.js";
import type { Metrics } from "./metrics.js";

/** What the parts of one running node share. */
export interface Monitor {
  settings: Settings;
  log: Logger;
  db: Db;
  rules: RuleBook;
  sources: Sources;
  redactor: Redactor;
  metrics: Metrics;
  /** Where this node listens. */
  url: string;
  /** The scope of a `writewatch-scope` header: production without one. An unknown one is an InputError. */
  scopeOf(header: string | undefined): Promise<Scope>;
  /** Redacts and stores spans. Once it resolves, they may be acknowledged. */
  ingest(scope: Scope, spans: Span[]): Promise<void>;
  /** Says that new evidence is in the store. */
  wake(): void;
  /** Why this node should get no traffic. Empty when it is ready. */
  notReady(): Promise<string[]>;
}

/** Something that runs for as long as the node does. */
export interface Part {
  stop(): Promise<void>;
  notReady?(): string | undefined;
}
