// The watched database: a help desk with rows as wide as ThinkingBox's, where a change is about 1 kB of JSON.
import { setUpSource } from "../../dist/capture/setup.js";
import { type Server, startServer } from "./server.js";

export const USUAL_ROWS = 500;

const FILLER = {
  subject: "The parcel arrived with a cracked lid",
  description: "The customer writes that the outer box was wet, and asks for their money back.",
  channel: "email",
  locale: "en-GB",
  team: "returns",
  brand: "Example Homeware",
  external_ref: "EX-2040-118-775",
  archived: false,
  due_at: null,
  created_at: "2025-10-01T13:00:05Z",
};

/** A row as a reading tool returns it. */
export const recordOf = (own: object): object => ({ ...own, ...FILLER });

const COMMON_COLUMNS = `
  note text, subject text DEFAULT '${FILLER.subject}', description text DEFAULT '${FILLER.description}',
  channel text DEFAULT '${FILLER.channel}', locale text DEFAULT '${FILLER.locale}', team text DEFAULT '${FILLER.team}',
  brand text DEFAULT '${FILLER.brand}', external_ref text DEFAULT '${FILLER.external_ref}', tags jsonb DEFAULT '["web"]',
  archived boolean DEFAULT false, due_at timestamptz, created_at timestamptz DEFAULT now(), updated_at timestamptz DEFAULT now()`;

export const tierOf = (id: number): string => (id % 4 === 0 ? "gold" : "standard");

/** What one run writes. Each write is a transaction with its call's marker. */
export interface Writes {
  markers: string[];
  row: number;
  refund: number;
  amount: string;
  priority: string;
  note: string;
}

// The writes are made inside the server, so that making them costs the machine little.
const PLAY = `
  CREATE PROCEDURE play(runs json, durable boolean) LANGUAGE plpgsql AS $$
  DECLARE run record;
  BEGIN
    PERFORM set_config('synchronous_commit', durable::text, false);
    FOR run IN SELECT * FROM json_to_recordset(runs)
      AS r(markers text[], "row" integer, refund integer, amount numeric, priority text, note text)
    LOOP
      PERFORM pg_logical_emit_message(true, 'writewatch', run.markers[1]);
      INSERT INTO refunds (id, order_id, amount, reason, note) VALUES (run.refund, run.row, run.amount, 'damaged', run.note);
      COMMIT;
      PERFORM pg_logical_emit_message(true, 'writewatch', run.markers[2]);
      UPDATE orders SET status = 'refunded', note = run.note, updated_at = now() WHERE id = run.row;
      COMMIT;
      PERFORM pg_logical_emit_message(true, 'writewatch', run.markers[3]);
      UPDATE tickets SET status = 'solved', priority = run.priority, note = run.note, updated_at = now() WHERE id = run.row;
      COMMIT;
    END LOOP;
  END $$`;

export interface HelpDesk extends Server {
  source: { name: string; url: string };
  /** `writes` is a JSON list of Writes. A backlog need not wait for the disk at each commit: its WAL is the same. */
  play(writes: string, options: { durable: boolean }): Promise<unknown>;
}

/** Set up for WAL capture, with this many rows in each table. */
export async function startHelpDesk(rows = USUAL_ROWS): Promise<HelpDesk> {
  const server = await startServer("logical");
  const ids = `generate_series(1, ${rows}) AS id`;
  await server.db.script(`
    CREATE TABLE customers (id integer, tier text, ${COMMON_COLUMNS});
    CREATE TABLE orders (id integer, customer_id integer, total numeric(10, 2), status text, ${COMMON_COLUMNS});
    CREATE TABLE tickets (id integer, customer_id integer, status text, priority text, ${COMMON_COLUMNS});
    CREATE TABLE refunds (id integer, order_id integer, amount numeric(10, 2), reason text, ${COMMON_COLUMNS});
    INSERT INTO customers SELECT id, CASE id % 4 WHEN 0 THEN 'gold' ELSE 'standard' END FROM ${ids};
    INSERT INTO orders SELECT id, id, 49.90, 'delivered' FROM ${ids};
    INSERT INTO tickets SELECT id, id, 'open', 'low' FROM ${ids};
    INSERT INTO refunds SELECT -id, id, 1.00, 'late' FROM ${ids};
    ${["customers", "orders", "tickets", "refunds"].map((table) => `ALTER TABLE ${table} ADD PRIMARY KEY (id);`).join("")}
    ${PLAY}`);
  await server.db.script("VACUUM ANALYZE");
  await server.db.script("CHECKPOINT");
  const source = { name: "main", url: server.url };
  await setUpSource(source);
  const play: HelpDesk["play"] = (writes, { durable }) => server.db.query("CALL play($1, $2)", [writes, durable]);
  return { ...server, source, play };
}
