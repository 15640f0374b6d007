import type { Request } from "express";
import type { Logger } from "pino";
import { type BodyLender, createBodyLender } from "../../intake/body.js";
import type { Intake } from "../../intake/intake.js";
import { type Batch, type Encoding, readOtlp } from "../../intake/otlp.js";
import { exportResponse, rpcStatus } from "../../intake/replies.js";
import { HttpError, InputError } from "../../lib/errors.js";
import { SCOPE_HEADER } from "../../model/protocol.js";
import { type Route, route } from "../route.js";

const CONTENT_TYPES = { protobuf: "application/x-protobuf", json: "application/json" } as const;
const RETRY_AFTER_SECONDS = "1";

export const traceRoutes = (
  intake: Intake,
  log: Logger,
  lend: BodyLender = createBodyLender(intake.settings),
): Route[] => [
  route({
    method: "post",
    path: "/v1/traces",
    summary: "Takes spans as OTLP/HTTP: protobuf or JSON, plain or gzip",
    role: "ingest",
    async handle({ request, response }) {
      const encoding = encodingOf(request);
      if (!encoding) throw new HttpError(415, `Content-Type must be ${Object.values(CONTENT_TYPES).join(" or ")}`);
      const batch = await receive(intake, log, lend, request, encoding).catch((error) => {
        if (error instanceof HttpError || error instanceof InputError) throw error;
        log.error({ err: error }, "spans could not be stored");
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

function receive(intake: Intake, log: Logger, lend: BodyLender, request: Request, encoding: Encoding): Promise<Batch> {
  return lend(request, async (body) => {
    const scope = await intake.scopeOf(request.get(SCOPE_HEADER));
    const batch = readOtlp(body, encoding, intake.settings);
    if (batch.message) log.warn({ rejected: batch.rejected }, batch.message);
    if (batch.spans.length > 0) await intake.ingest(scope, batch.spans);
    return batch;
  });
}
