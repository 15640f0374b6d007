import type { Request, Response } from "express";
import type { z } from "zod";

/** A `reviewer` and an `approver` are each a `viewer` too. `ingest` is an agent's, and `admin` may do all. */
export type Role = "ingest" | "viewer" | "reviewer" | "approver" | "admin";

export interface Principal {
  name: string;
  role: Role;
  /** A reviewer whom the sign-in provider also makes an approver. */
  approves?: boolean;
}

export interface RouteContext<Query, Body> {
  principal: Principal;
  params: Record<string, string>;
  query: Query;
  body: Body;
  request: Request;
  response: Response;
}

/** One route. Its access check, its validation and its part of /openapi.json all come from this. */
export interface Route<Query = unknown, Body = unknown, Reply = unknown> {
  method: "get" | "post" | "put" | "delete";
  /** As Express writes it: /api/v1/runs/:id */
  path: string;
  summary: string;
  role: Role | "public";
  query?: z.ZodType<Query>;
  /** The JSON body. Without it the request is left unread. */
  body?: z.ZodType<Body>;
  /** The JSON reply. Without it the handler answers by itself. */
  reply?: z.ZodType<Reply>;
  handle(context: RouteContext<Query, Body>): Promise<NoInfer<Reply>>;
  /** Writes this route's failures, refused access included, where a protocol wants other than `{"error"}`. */
  sendError?(request: Request, response: Response, status: number, message: string): void;
}

export function route<Query = undefined, Body = undefined, Reply = void>(spec: Route<Query, Body, Reply>): Route {
  return spec as Route;
}
