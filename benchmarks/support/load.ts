// Runs of a support agent, made ahead of time with the real SDK: six calls, of which three write a row each.
import { ExportResultCode } from "@opentelemetry/core";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import type { ReadableSpan } from "@opentelemetry/sdk-trace";
import { createWritewatch } from "../../dist/sdk/index.js";
import { recordOf, tierOf, type Writes } from "./help-desk.js";

export const CHANGES_PER_RUN = 3;
/** As many whole runs as fit an OpenTelemetry exporter's batch of 512 spans. */
const RUNS_PER_REQUEST = 73;
/** One run in so many gives its ticket the wrong priority. */
const WRONG_EVERY = 20;
/** A prime, so that runs spread over all rows. */
const STRIDE = 7919;

/** Some runs, ready to send. */
export interface Parcel {
  runs: number;
  wrongIds: string[];
  /** A JSON list of Writes. */
  writes: string;
  /** An OTLP request with all their spans. */
  spans: Uint8Array;
}

const spans: ReadableSpan[] = [];
const watch = createWritewatch({
  agent: "support",
  version: "1.0.0",
  exporter: {
    export(batch, done) {
      spans.push(...batch);
      done({ code: ExportResultCode.SUCCESS });
    },
    shutdown: async () => {},
  },
});

/** Makes a call's span, and gives its marker. */
function call(tool: string, args: object, result: object): string {
  let marker = "";
  const body = (_args: object): object => {
    marker = watch.headers().traceparent as string;
    return result;
  };
  watch.tool(tool, body, { marked: true })(args);
  return marker;
}

function handleTicket(serial: number, row: number, wrong: boolean): Writes {
  const tier = tierOf(row);
  const priority = (tier === "gold") !== wrong ? "high" : "normal";
  const amount = "49.90";
  const note =
    `Case ${serial}: the photos show a cracked lid, so order ${row} is refunded in full to the original card. ` +
    "The customer need not send it back, and was told that the money takes up to five working days.";
  const why = `Reading the record for case ${serial} before deciding on the refund that was asked for.`;
  call("get_ticket", { ticket_id: row, why }, recordOf({ id: row, customer_id: row, status: "open", note }));
  call("get_customer", { customer_id: row, why }, recordOf({ id: row, tier }));
  call("get_order", { order_id: row, why }, recordOf({ id: row, total: amount, status: "delivered" }));
  const markers = [
    call("create_refund", { order_id: row, amount, reason: "damaged", note }, recordOf({ refund_id: serial })),
    call("update_order", { order_id: row, status: "refunded", note }, recordOf({ id: row, status: "refunded" })),
    call("update_ticket", { ticket_id: row, status: "solved", priority, note }, recordOf({ id: row, priority, note })),
  ];
  return { markers, row, refund: serial, amount, priority, note };
}

let lastSerial = 0;

/** New runs, on tables with this many rows. Calls must not overlap, as they share one exporter. */
export async function prepareLoad(runs: number, rows: number, perParcel = RUNS_PER_REQUEST): Promise<Parcel[]> {
  const parcels: Parcel[] = [];
  for (let left = runs; left > 0; left -= perParcel) {
    const writes: Writes[] = [];
    const wrongIds: string[] = [];
    while (writes.length < Math.min(left, perParcel)) {
      const serial = ++lastSerial;
      const [id, wrong] = [`ticket-${serial}`, serial % WRONG_EVERY === 0];
      if (wrong) wrongIds.push(id);
      await watch.run({ id }, (run) => {
        writes.push(handleTicket(serial, 1 + ((serial * STRIDE) % rows), wrong));
        run.reply("I am sorry about the lid. Your order is refunded in full, and you need not send it back.");
      });
    }
    await watch.flush();
    const request = ProtobufTraceSerializer.serializeRequest(spans.splice(0)) as Uint8Array;
    parcels.push({ runs: writes.length, wrongIds, writes: JSON.stringify(writes), spans: request });
  }
  return parcels;
}
