// OTLP/gRPC. Messages stay bytes, which the readers of OTLP/HTTP take from there.
import { promisify } from "node:util";
import { Server, ServerCredentials, type ServerReadableStream, type sendUnaryData } from "@grpc/grpc-js";
import express, { type Request } from "express";
import pLimit from "p-limit";
import { SIGNALS, type Signal } from "../intake/raw-span.js";
import { rpcCode } from "../intake/replies.js";
import { localUrl } from "../lib/address.js";
import { HttpError, InputError, messageOf } from "../lib/errors.js";
import type { Part } from "../lib/loop.js";
import { SCOPE_HEADER } from "../model/protocol.js";
import { admit } from "./access/guard.js";
import { DRAIN_MS } from "./listen.js";
import type { RouteParts } from "./routes.js";

type Call = ServerReadableStream<Buffer, Buffer>;

const SERVICES: Record<Signal, string> = {
  traces: "trace.v1.TraceService",
  logs: "logs.v1.LogsService",
  metrics: "metrics.v1.MetricsService",
};
/** A message's size is known only once it is whole, so this bounds what is held before it is counted. */
const READ_AT_ONCE = 4;
/** A sender that stalls gives up its turn after this long. */
const READ_MS = 10_000;

export async function listenForGrpc(
  { access, intake, receive, log }: Pick<RouteParts, "access" | "intake" | "receive" | "log">,
  host: string,
  port: number,
): Promise<Part & { url: string }> {
  const server = new Server({ "grpc.max_receive_message_length": intake.settings.maxBodyBytes });
  const inTurn = pLimit(READ_AT_ONCE);

  async function take(signal: Signal, call: Call): Promise<Buffer> {
    const request = requestOf(call);
    await admit(access, request, "ingest");
    const body = await inTurn(readMessage, call);
    return receive({ signal, body, encoding: "protobuf", scopeHeader: request.get(SCOPE_HEADER) });
  }

  function statusOf(error: unknown): { code: number; details: string } {
    if (error instanceof HttpError) return { code: rpcCode(error.status), details: error.message };
    if (error instanceof InputError) return { code: rpcCode(400), details: error.message };
    log.error({ err: error }, "a gRPC request failed");
    return { code: rpcCode(503), details: "the monitor failed to answer: try again" };
  }

  const same = (bytes: Buffer): Buffer => bytes;
  for (const signal of SIGNALS) {
    const handle = (call: Call, answer: sendUnaryData<Buffer>): void =>
      void take(signal, call).then(
        (reply) => answer(null, reply),
        (error) => answer(statusOf(error)),
      );
    // On the wire, a unary call is a stream of one message. Taken as that, its sender is admitted before it is read.
    server.register(`/opentelemetry.proto.collector.${SERVICES[signal]}/Export`, handle, same, same, "clientStream");
  }

  const address = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const bound = await promisify(server.bindAsync.bind(server))(address, ServerCredentials.createInsecure()).catch(
    (cause) => {
      server.forceShutdown();
      throw new InputError(`cannot listen for gRPC on ${host}, port ${port}: ${messageOf(cause)}`, { cause });
    },
  );
  return {
    url: localUrl(host, bound),
    async stop() {
      const deadline = setTimeout(() => server.forceShutdown(), DRAIN_MS);
      await new Promise((resolve) => server.tryShutdown(resolve));
      clearTimeout(deadline);
    },
  };
}

/** A call as sign-in sees a request. It has no cookie, so only a token counts. */
function requestOf(call: Call): Request {
  const { authorization, [SCOPE_HEADER]: scope } = call.metadata.getMap();
  const headers = { host: call.getHost(), authorization, [SCOPE_HEADER]: scope };
  return Object.create(express.request, { method: { value: "POST" }, headers: { value: headers } });
}

/** Where the message is too large or cannot be inflated, the library has answered already, and closes the call. */
function readMessage(call: Call): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new HttpError(503, "the message came too slowly: try again")), READ_MS);
    const brokeOff = (): void => {
      clearTimeout(timer);
      reject(new InputError("the call ended before its message"));
    };
    if (call.cancelled) return brokeOff();
    call.once("close", brokeOff).once("end", brokeOff);
    call.once("data", (message: Buffer) => {
      clearTimeout(timer);
      resolve(message);
    });
  });
}
