// The bodies that OTLP answers with, in the encoding of the request.
import protobuf from "protobufjs/minimal.js";
import type { Batch, Encoding } from "./otlp.js";
import type { Signal } from "./raw-span.js";

const INVALID_ARGUMENT = 3;
const RPC_CODES: Record<number, number> = { 401: 16, 403: 7, 413: 8, 500: 13, 503: 14 };
const REJECTED = { traces: "rejectedSpans", logs: "rejectedLogRecords", metrics: "rejectedDataPoints" };

export const rpcCode = (httpStatus: number): number => RPC_CODES[httpStatus] ?? INVALID_ARGUMENT;

/** The response of a signal's export service. */
export function exportResponse({ rejected, message }: Batch, encoding: Encoding, signal: Signal): Buffer {
  if (encoding === "json") {
    const partialSuccess = message && { [REJECTED[signal]]: String(rejected), errorMessage: message };
    return Buffer.from(JSON.stringify({ partialSuccess }));
  }
  if (!message) return Buffer.alloc(0);
  return Buffer.from(protobuf.Writer.create().uint32(0x0a).bytes(numberAndText(rejected, message)).finish());
}

/** A google.rpc.Status. */
export function rpcStatus(httpStatus: number, message: string, encoding: Encoding): Buffer {
  const code = rpcCode(httpStatus);
  return Buffer.from(encoding === "json" ? JSON.stringify({ code, message }) : numberAndText(code, message));
}

/** Both messages are an integer in field 1 and a string in field 2. */
function numberAndText(number: number, text: string): Uint8Array {
  return protobuf.Writer.create().uint32(0x08).uint32(number).uint32(0x12).string(text).finish();
}
