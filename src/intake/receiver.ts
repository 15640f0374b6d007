// What OTLP over HTTP and over gRPC share: one count of the bytes in flight, and storing before answering.
import type { IncomingMessage } from "node:http";
import type { Logger } from "pino";
import { HttpError, InputError } from "../lib/errors.js";
import { createBodyLender } from "./body.js";
import type { Intake } from "./intake.js";
import { readLogs } from "./logs.js";
import { type Batch, type Encoding, readOtlp } from "./otlp.js";
import type { Signal } from "./raw-span.js";
import { exportResponse } from "./replies.js";

export interface ExportRequest {
  signal: Signal;
  body: IncomingMessage | Buffer;
  encoding: Encoding;
  scopeHeader: string | undefined;
}

/** Stores what a request holds, and gives the response's body. It throws only an HttpError or an InputError. */
export type Receiver = (request: ExportRequest) => Promise<Buffer>;

const READERS = { traces: readOtlp, logs: readLogs, metrics: (): Batch => ({ spans: [], rejected: 0 }) };

export function createReceiver(intake: Intake, log: Logger): Receiver {
  const lend = createBodyLender(intake.settings);
  return ({ signal, body, encoding, scopeHeader }) =>
    lend(body, async (bytes) => {
      const scope = await intake.scopeOf(scopeHeader);
      const batch = READERS[signal](bytes, encoding, intake.settings);
      if (batch.message) log.warn({ rejected: batch.rejected }, batch.message);
      await intake.ingest(scope, batch.spans);
      return exportResponse(batch, encoding, signal);
    }).catch((error) => {
      if (error instanceof HttpError || error instanceof InputError) throw error;
      const what = signal === "traces" ? "spans" : signal;
      log.error({ err: error }, `${what} could not be stored`);
      // An exporter drops its batch on a 500, and sends it again on a 503.
      throw new HttpError(503, `the ${what} could not be stored: try again`);
    });
}
