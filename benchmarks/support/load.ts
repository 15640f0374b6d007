// Runs of a support agent, made ahead of time with the real SDK.
import { ExportResultCode } from "@opentelemetry/core";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import type { ReadableSpan } from "@opentelemetry/sdk-trace";
import { createWritewatch } from "../../dist/sdk/index.js";
import type { Parcel } from "./rig.js";
import { CHANGES_PER_RUN, callsOf, type Ticket, ticketOf } from "./ticket.js";

/** As many whole runs as fit an OpenTelemetry exporter's batch of 512 spans. */
const RUNS_PER_REQUEST = 73;

export interface DeskParcel extends Parcel {
  /** A JSON list of the runs' tickets, each with the `markers` of its three writes. */
  writes: string;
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

let lastSerial = 0;

/** New runs, on tables with this many rows. Calls must not overlap, as they share one exporter. */
export async function prepareLoad(runs: number, rows: number, perParcel = RUNS_PER_REQUEST): Promise<DeskParcel[]> {
  const parcels: DeskParcel[] = [];
  for (let left = runs; left > 0; left -= perParcel) {
    const writes: (Ticket & { markers: string[] })[] = [];
    const verdicts = new Map<string, string>();
    while (writes.length < Math.min(left, perParcel)) {
      const ticket = ticketOf(++lastSerial, rows);
      verdicts.set(ticket.id, ticket.wrong ? "fail" : "pass");
      await watch.run({ id: ticket.id }, (run) => {
        const markers = callsOf(ticket).map((one) => call(...one));
        writes.push({ ...ticket, markers: markers.slice(-CHANGES_PER_RUN) });
        run.reply("I am sorry about the lid. Your order is refunded in full, and you need not send it back.");
      });
    }
    await watch.flush();
    const request = ProtobufTraceSerializer.serializeRequest(spans.splice(0)) as Uint8Array;
    parcels.push({ verdicts, writes: JSON.stringify(writes), spans: request });
  }
  return parcels;
}
