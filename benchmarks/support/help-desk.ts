// The watched database: a help desk with rows as wide as ThinkingBox's, where a change is about 1 kB of JSON.

import { join } from "node:path";
import { setUpSource } from "../../dist/capture/setup.js";
import { ROOT } from "../../test/support/tools.js";
import { type DeskParcel, prepareLoad } from "./load.js";
import type { Workload } from "./rig.js";
import { startServer } from "./server.js";
import { FILLER } from "./ticket.js";

export const USUAL_ROWS = 500;

const TABLES = ["customers", "orders", "tickets", "refunds", "parcels", "scans"];
const COMMON_COLUMNS = `
  note text, subject text DEFAULT '${FILLER.subject}', description text DEFAULT '${FILLER.description}',
  channel text DEFAULT '${FILLER.channel}', locale text DEFAULT '${FILLER.locale}', team text DEFAULT '${FILLER.team}',
  brand text DEFAULT '${FILLER.brand}', external_ref text DEFAULT '${FILLER.external_ref}', tags jsonb DEFAULT '["web"]',
  archived boolean DEFAULT false, due_at timestamptz, created_at timestamptz DEFAULT now(), updated_at timestamptz DEFAULT now()`;

// The writes are made inside the server, so that making them costs the machine little.
const PLAY = `
  CREATE PROCEDURE play(runs json, durable boolean) LANGUAGE plpgsql AS $$
  DECLARE run record;
  BEGIN
    PERFORM set_config('synchronous_commit', durable::text, false);
    FOR run IN SELECT * FROM json_to_recordset(runs)
      AS r(markers text[], "row" integer, serial integer, amount numeric, priority text, note text)
    LOOP
      PERFORM pg_logical_emit_message(true, 'writewatch', run.markers[1]);
      INSERT INTO refunds (id, order_id, amount, reason, note) VALUES (run.serial, run.row, run.amount, 'damaged', run.note);
      COMMIT;
      PERFORM pg_logical_emit_message(true, 'writewatch', run.markers[2]);
      UPDATE orders SET status = 'refunded', note = run.note, updated_at = now() WHERE id = run.row;
      COMMIT;
      PERFORM pg_logical_emit_message(true, 'writewatch', run.markers[3]);
      UPDATE tickets SET status = 'solved', priority = run.priority, note = run.note, updated_at = now() WHERE id = run.row;
      COMMIT;
    END LOOP;
  END $$`;

export interface HelpDesk extends Workload {
  source: { name: string; url: string };
  /** Commits a parcel's writes, each with its call's marker. */
  play(parcel: DeskParcel, options: { durable: boolean }): Promise<unknown>;
}

/** With this many rows in each table, judged by a file of benchmarks/rules. */
export async function startHelpDesk({ rows = USUAL_ROWS, rules = "help-desk.yaml" } = {}): Promise<HelpDesk> {
  const server = await startServer("logical");
  const ids = `generate_series(1, ${rows}) AS id`;
  await server.db.script(`
    CREATE TABLE customers (id integer, tier text, ${COMMON_COLUMNS});
    CREATE TABLE orders (id integer, customer_id integer, total numeric(10, 2), status text, ${COMMON_COLUMNS});
    CREATE TABLE tickets (id integer, customer_id integer, status text, priority text, ${COMMON_COLUMNS});
    CREATE TABLE refunds (id integer, order_id integer, amount numeric(10, 2), reason text, ${COMMON_COLUMNS});
    CREATE TABLE parcels (id integer, customer_id integer, tracking_code text, ${COMMON_COLUMNS});
    CREATE TABLE scans (id integer, tracking_code text, status text, ${COMMON_COLUMNS});
    INSERT INTO customers SELECT id, CASE id % 4 WHEN 0 THEN 'gold' ELSE 'standard' END FROM ${ids};
    INSERT INTO orders SELECT id, id, 49.90, 'delivered' FROM ${ids};
    INSERT INTO tickets SELECT id, id, 'open', 'low' FROM ${ids};
    INSERT INTO refunds SELECT -id, id, 1.00, 'late' FROM ${ids};
    INSERT INTO parcels SELECT id, id, md5(id::text) FROM ${ids};
    INSERT INTO scans SELECT id, md5(id::text), 'delivered' FROM ${ids};
    ${TABLES.map((table) => `ALTER TABLE ${table} ADD PRIMARY KEY (id);`).join("")}
    CREATE INDEX parcels_by_customer ON parcels (customer_id);
    CREATE INDEX scans_by_code ON scans (tracking_code);
    ${PLAY}`);
  await server.db.script("VACUUM ANALYZE");
  await server.db.script("CHECKPOINT");
  const source = { name: "main", url: server.url };
  await setUpSource(source);

  const play: HelpDesk["play"] = ({ writes }, { durable }) => server.db.query("CALL play($1, $2)", [writes, durable]);
  async function commit(runs: number): Promise<DeskParcel[]> {
    const parcels = await prepareLoad(runs, rows);
    // A backlog need not wait for the disk at each commit, as its WAL is the same. The last parcel flushes it all.
    for (const parcel of parcels) await play(parcel, { durable: parcel === parcels.at(-1) });
    return parcels;
  }
  return { server, source, rules: join(ROOT, "benchmarks/rules", rules), play, commit };
}
