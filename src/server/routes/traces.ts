import type { Request } from "express";
import { type BodyLender, createBodyLender } from "../../intake/body.js";
import { type Batch, type Encoding, readOtlp } from "../../intake/otlp.js";
import { exportResponse, rpcStatus } from "../../intake/replies.js";
import { InputError } from "../../model/errors.js";
import { SCOPE_HEADER } from "../../model/protocol.js";
import type { Monitor } from "../../service/monitor.js";
import { HttpError, type Route, route } from "../route.js";

const CONTENT_TYPES = { protobuf: "application/x-protobuf", json: "application/json" } as const;
const RETRY_AFTER_SECONDS = "1";

const lenders = new WeakMap<Monitor, BodyLender>();

export const routes: Route[] = [
  route({
    method: "post",
    path: "/v1/traces",
    summary: "Takes spans as OTLP/HTTP: protobuf or JSON, plain or gzip",
    role: "ingest",
    async handle({ monitor, request, response }) {
      const encoding = encodingOf(request);
      if (!encoding) throw new HttpError(415, `Content-Type must be ${Object.values(CONTENT_TYPES).join(" or ")}`);
      const batch = await receive(monitor, request, encoding).catch((error) => {
        if (error instanceof HttpError || error instanceof InputError) throw error;
        monitor.log.error({ err: error }, "spans could not be stored");
        // An exporter drops its batch on a 500, and sends it again on a 503.
        throw new HttpError(503, "the spans could not be stored: try again");
      });
      response.setHeader("content-type", CONTENT_TYPES[encoding]).end(exportResponse(batch, encoding));
    },
    sendError(request, response, status, message) {
      const encoding = encodingOf(request) ?? "json";
      if (status === 503) response.setHeader("retry-after", RETRY_AFTER_SECONDS);
      response.status(status).setHeader("content-type", CONTENT_TYPES[encoding]);
      response.end(rpcStatus(status, message, encoding));
    },
  }),
];

function encodingOf(request: Request): Encoding | undefined {
  const type = request.get("content-type")?.split(";")[0]?.trim().toLowerCase();
  return (["protobuf", "json"] as const).find((encoding) => CONTENT_TYPES[encoding] === type);
}

function receive(monitor: Monitor, request: Request, encoding: Encoding): Promise<Batch> {
  const lend = lenders.get(monitor) ?? createBodyLender(monitor.settings.intake);
  lenders.set(monitor, lend);
  return lend(request, async (body) => {
    const scope = await monitor.scopeOf(request.get(SCOPE_HEADER));
    const batch = readOtlp(body, encoding, monitor.settings.intake);
    if (batch.message) monitor.log.warn({ rejected: batch.rejected }, batch.message);
    if (batch.spans.length > 0) await monitor.ingest(scope, batch.spans);
    return batch;
  });
}
