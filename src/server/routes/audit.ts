import { pipeline } from "node:stream/promises";
import { startExport } from "../../audit/export.js";
import { detailOf, flawsOfRun, Inspector } from "../../audit/inspect.js";
import type { KeySettings } from "../../audit/keys.js";
import { requireKey, trustedKeys } from "../../audit/keys.js";
import {
  AuditStatus,
  Checkpoint,
  EntriesPage,
  EntriesQuery,
  EntryDetail,
  EraseReport,
  EraseRequest,
  ExportRequest,
  RunFlaws,
  VerifyReport,
  VerifyTrailRequest,
} from "../../audit/schemas.js";
import { keptCheckpoints, sealAll } from "../../audit/seal.js";
import { searchEntries } from "../../audit/search.js";
import { countUnsealed, latestCheckpoint, removedIds } from "../../audit/sql/chain.js";
import { verifyTrail } from "../../audit/verify.js";
import { HttpError } from "../../lib/errors.js";
import type { RedactSettings } from "../../redaction/settings.js";
import { erase } from "../../retention/erase.js";
import { requireRun } from "../../runs/stored.js";
import type { Db } from "../../store/db.js";
import { requireRole } from "../access/guard.js";
import { ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";

export const auditRoutes = (db: Db, settings: KeySettings, redact: RedactSettings): Route[] => [
  route({
    method: "get",
    path: "/api/v1/audit/entries",
    summary: "Search audit entries, newest first and without their payloads. Each is checked as `audit verify` would",
    role: "viewer",
    query: EntriesQuery,
    reply: EntriesPage,
    async handle({ principal, query }) {
      if (query.q !== undefined) requireRole(principal, "reviewer");
      return searchEntries(db, trustedKeys(settings), query);
    },
  }),
  route({
    method: "get",
    path: "/api/v1/audit/entries/:id",
    summary: "One audit entry, with its payload",
    role: "reviewer",
    reply: EntryDetail,
    async handle({ params }) {
      const id = /^\d{1,15}$/.test(params.id ?? "") ? Number(params.id) : 0;
      for await (const entry of new Inspector(db, trustedKeys(settings)).inspect([id])) return detailOf(entry);
      const [removed] = await removedIds(db, id, id + 1, 1);
      throw new HttpError(404, removed ? `entry ${id} was removed from the trail` : "there is no such entry");
    },
  }),
  route({
    method: "get",
    path: "/api/v1/runs/:id/flaws",
    summary: "What `audit verify` would reject of a run and its entries",
    role: "viewer",
    query: ScopeQuery,
    reply: RunFlaws,
    async handle({ params, query }) {
      const { pk } = await requireRun(db, query.scope, params.id);
      return { items: await flawsOfRun(db, pk, trustedKeys(settings)) };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/audit/status",
    summary: "The latest checkpoint, and how many entries wait to be sealed",
    role: "viewer",
    reply: AuditStatus,
    handle: async () => ({
      checkpoint: (await latestCheckpoint(db)) ?? null,
      unsealed: await countUnsealed(db),
      key: requireKey(settings).publicKey,
    }),
  }),
  route({
    method: "get",
    path: "/api/v1/audit/checkpoint",
    summary: "A signed checkpoint of every entry so far, to keep outside the store",
    role: "viewer",
    reply: Checkpoint,
    async handle() {
      await sealAll(db, requireKey(settings));
      const checkpoint = await latestCheckpoint(db);
      if (!checkpoint) throw new HttpError(404, "the trail is empty");
      return checkpoint;
    },
  }),
  route({
    method: "post",
    path: "/api/v1/audit/verify",
    summary: "Check the whole trail, and name the first thing wrong",
    role: "reviewer",
    body: VerifyTrailRequest,
    reply: VerifyReport,
    handle: ({ body }) =>
      verifyTrail(db, { trusted: trustedKeys(settings), checkpoints: keptCheckpoints(settings, body.checkpoints) }),
  }),
  route({
    method: "get",
    path: "/api/v1/audit/export",
    summary: "Download a run or a date range, as signed JSON Lines or as CSV. The export is itself an entry",
    role: "reviewer",
    query: ExportRequest,
    async handle({ principal, query, response }) {
      const text = await startExport(db, requireKey(settings), principal.name, query, {
        trusted: trustedKeys(settings),
        checkpoints: keptCheckpoints(settings, []),
      });
      response.attachment(`writewatch-audit.${query.format}`);
      response.type(query.format === "csv" ? "text/csv" : "application/jsonl");
      await pipeline(text, response).catch((error) => {
        if (error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
      });
    },
  }),
  route({
    method: "post",
    path: "/api/v1/audit/erase",
    summary: "Erase one person's data, by run, row or value",
    role: "admin",
    body: EraseRequest,
    reply: EraseReport,
    handle: ({ principal, body }) => erase(db, redact, principal.name, body),
  }),
];
