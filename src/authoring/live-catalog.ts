import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { withoutSchema } from "../capture/names.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { messageOf } from "../lib/errors.js";
import { type Catalog, readTables, trafficCatalog, type WatchedDatabase } from "./catalog.js";

const TIMEOUT_MS = 3000;

/** Where a node finds the names that exist. */
export interface CatalogSource {
  databases(): WatchedDatabase[];
  /** The arguments that calls have had, by tool. */
  tools(): Promise<Map<string, string[]>>;
  /** The source of each table that runs have changed. */
  tables(): Promise<Map<string, string>>;
}

/** A node's catalog, which outlasts a database that does not answer. */
export class LiveCatalog {
  source: CatalogSource | undefined;
  private last: Catalog = {};
  private lastReadMs = Number.NEGATIVE_INFINITY;
  private reading: Promise<unknown> | undefined;
  private failing = false;
  /** Every table that a database has had since start-up. One that goes was no snapshot's. */
  private readonly everSeen = new Set<string>();

  constructor(
    private readonly log: Logger,
    private readonly trustMs: number,
  ) {}

  async read(needsTypes?: (table: string) => boolean): Promise<Catalog> {
    const { source } = this;
    if (!source) return {};
    const [tables, tools, written] = await Promise.all([
      readTables(source.databases(), needsTypes),
      source.tools(),
      source.tables(),
    ]);
    return { ...trafficCatalog(tools, written), tables };
  }

  /** The newest that can be had within a few seconds. It never throws. */
  async latest(rules: RuleSet): Promise<{ catalog: Catalog; trusted: boolean }> {
    // Behind a reading that hangs, more would only pile up.
    if (!this.reading) {
      this.reading = this.refresh(rules).finally(() => {
        this.reading = undefined;
      });
      await Promise.race([this.reading, sleep(TIMEOUT_MS, 0, { ref: false })]);
    }
    return { catalog: this.last, trusted: Date.now() - this.lastReadMs < this.trustMs };
  }

  private async refresh(rules: RuleSet): Promise<void> {
    const named = new Set(rules.program.mentions.flatMap(({ mention }) => ("table" in mention ? mention.table : [])));
    const bare = new Set([...named].map(withoutSchema));
    try {
      const catalog = await this.read((table) => bare.has(withoutSchema(table)));
      for (const { name } of catalog.tables ?? []) this.everSeen.add(name).add(withoutSchema(name));
      const gone = [...named].filter((table) => this.everSeen.has(table));
      this.last = { ...catalog, capturedTables: [...(catalog.capturedTables ?? []), ...gone] };
      this.lastReadMs = Date.now();
      this.failing = false;
    } catch (error) {
      if (!this.failing) this.log.warn({ problem: messageOf(error) }, "the names in the rules cannot be checked");
      this.failing = true;
    }
  }
}
