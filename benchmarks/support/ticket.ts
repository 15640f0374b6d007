// What the support agent does in one run: six calls, of which the last three write a row each.

export const CHANGES_PER_RUN = 3;
/** One run in so many gives its ticket the wrong priority. */
const WRONG_EVERY = 20;
/** A prime, so that runs spread over all rows. */
const STRIDE = 7919;

/** Columns that every table has, so that rows are as wide as ThinkingBox's. */
export const FILLER = {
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
const recordOf = (own: object): object => ({ ...own, ...FILLER });

export interface Ticket {
  id: string;
  serial: number;
  /** The id of its customer, order and ticket. */
  row: number;
  wrong: boolean;
  amount: string;
  priority: string;
  note: string;
}

const tierOf = (row: number): string => (row % 4 === 0 ? "gold" : "standard");

export function ticketOf(serial: number, rows: number): Ticket {
  const [row, wrong] = [1 + ((serial * STRIDE) % rows), serial % WRONG_EVERY === 0];
  const priority = (tierOf(row) === "gold") !== wrong ? "high" : "normal";
  const note =
    `Case ${serial}: the photos show a cracked lid, so order ${row} is refunded in full to the original card. ` +
    "The customer need not send it back, and was told that the money takes up to five working days.";
  return { id: `ticket-${serial}`, serial, row, wrong, amount: "49.90", priority, note };
}

export function callsOf({
  serial,
  row,
  amount,
  priority,
  note,
}: Ticket): [tool: string, args: object, result: object][] {
  const why = `Reading the record for case ${serial} before deciding on the refund that was asked for.`;
  return [
    ["get_ticket", { ticket_id: row, why }, recordOf({ id: row, customer_id: row, status: "open", note })],
    ["get_customer", { customer_id: row, why }, recordOf({ id: row, tier: tierOf(row) })],
    ["get_order", { order_id: row, why }, recordOf({ id: row, total: amount, status: "delivered" })],
    ["create_refund", { order_id: row, amount, reason: "damaged", note }, recordOf({ refund_id: serial })],
    ["update_order", { order_id: row, status: "refunded", note }, recordOf({ id: row, status: "refunded" })],
    ["update_ticket", { ticket_id: row, status: "solved", priority, note }, recordOf({ id: row, priority, note })],
  ];
}
