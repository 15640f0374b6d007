import type { Request } from "express";
import type { Encoding } from "../../intake/otlp.js";
import { SIGNALS, type Signal } from "../../intake/raw-span.js";
import type { Receiver } from "../../intake/receiver.js";
import { rpcStatus } from "../../intake/replies.js";
import { HttpError } from "../../lib/errors.js";
import { SCOPE_HEADER } from "../../model/protocol.js";
import { type Route, route } from "../route.js";

const CONTENT_TYPES = { protobuf: "application/x-protobuf", json: "application/json" } as const;
const RETRY_AFTER_SECONDS = "1";

const SUMMARIES: Record<Signal, string> = {
  traces: "Takes spans as OTLP/HTTP: protobuf or JSON, plain or gzip",
  logs: "Takes logs as OTLP/HTTP. GenAI events are used, and all other records are discarded",
  metrics: "Takes metrics as OTLP/HTTP and discards them, so that an exporter can be set to one endpoint",
};

export const otlpRoutes = (receive: Receiver): Route[] =>
  SIGNALS.map((signal) =>
    route({
      method: "post",
      path: `/v1/${signal}`,
      summary: SUMMARIES[signal],
      role: "ingest",
      async handle({ request, response }) {
        const encoding = encodingOf(request);
        if (!encoding) throw new HttpError(415, `Content-Type must be ${Object.values(CONTENT_TYPES).join(" or ")}`);
        const reply = await receive({ signal, body: request, encoding, scopeHeader: request.get(SCOPE_HEADER) });
        response.setHeader("content-type", CONTENT_TYPES[encoding]).end(reply);
      },
      sendError(request, response, status, message) {
        const encoding = encodingOf(request) ?? "json";
        if (status === 503) response.setHeader("retry-after", RETRY_AFTER_SECONDS);
        response.status(status).setHeader("content-type", CONTENT_TYPES[encoding]);
        response.end(rpcStatus(status, message, encoding));
      },
    }),
  );

function encodingOf(request: Request): Encoding | undefined {
  const type = request.get("content-type")?.split(";")[0]?.trim().toLowerCase();
  return (["protobuf", "json"] as const).find((encoding) => CONTENT_TYPES[encoding] === type);
}
