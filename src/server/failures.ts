import type { Request, Response } from "express";
import type { Logger } from "pino";
import { FieldError, HttpError, InputError, messageOf } from "../lib/errors.js";
import type { Route } from "./route.js";

/** Socket errors, and Postgres's classes for a lost connection, spent resources, a shutdown and a standby. */
const OUTAGE_CODE = /^(E(CONN\w+|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH)|(08|53|57)\w{3}|25006|55000)$/;
/** The driver gives these no code. */
const OUTAGE_MESSAGE =
  /^(Connection terminated|timeout exceeded when trying to connect)|is not queryable|pool after calling end/;
const UNSTORABLE_TEXT = ["22021", "22P05"];

function describe(error: unknown): { status: number; message: string } {
  const message = messageOf(error);
  if (error instanceof HttpError) return { status: error.status, message };
  if (error instanceof InputError) return { status: 400, message };
  const { status, code } = Object(error) as { status?: number; code?: string };
  // Express and its body reader mark what is the request's fault.
  if (status && status >= 400 && status < 500) return { status, message };
  if (UNSTORABLE_TEXT.includes(String(code))) return { status: 400, message: "text cannot hold a NUL character" };
  if (OUTAGE_CODE.test(String(code)) || OUTAGE_MESSAGE.test(message)) {
    return { status: 503, message: "the store cannot be reached. Try again shortly" };
  }
  return { status: 500, message: "the monitor failed to answer. Its log has the cause" };
}

/** Answers a request that failed. The cause of a fault of our own goes to the log, never to the caller. */
export function sendFailure(log: Logger, error: unknown, request: Request, response: Response, route?: Route): void {
  const { status, message } = describe(error);
  if (status >= 500 && !(error instanceof HttpError)) {
    log.error({ err: error, method: request.method, path: request.path }, "a request failed");
  }
  // A download that broke off must not look complete.
  if (response.headersSent) return void response.destroy();
  for (const header of ["Content-Type", "Content-Disposition"]) response.removeHeader(header);
  if (status === 401) response.set("WWW-Authenticate", "Bearer");
  if (status === 503 && !response.get("Retry-After")) response.set("Retry-After", "2");
  const fields = error instanceof FieldError || error instanceof HttpError ? error.fields : undefined;
  if (route?.sendError) route.sendError(request, response, status, message);
  else response.status(status).json({ error: message, fields });
}
