import { pipeline } from "node:stream/promises";
import { startExport } from "../../audit/export.js";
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
  VerifyReport,
  VerifyTrailRequest,
} from "../../audit/schemas.js";
import { keptCheckpoints, sealAll } from "../../audit/seal.js";
import { countUnsealed, latestCheckpoint, readEntry } from "../../audit/sql/chain.js";
import { listEntries } from "../../audit/sql/reads.js";
import { verifyTrail } from "../../audit/verify.js";
import { HttpError } from "../../lib/errors.js";
import type { RedactSettings } from "../../redaction/settings.js";
import { erase } from "../../retention/erase.js";
import type { Db } from "../../store/db.js";
import { type Route, route } from "../route.js";

export const auditRoutes = (db: Db, settings: KeySettings, redact: RedactSettings): Route[] => [
  route({
    method: "get",
    path: "/api/v1/audit/entries",
    summary: "Audit entries without their payloads, newest first",
    role: "viewer",
    query: EntriesQuery,
    reply: EntriesPage,
    async handle({ query }) {
      const rows = await listEntries(db, { ...query, limit: query.limit + 1 });
      const items = rows.slice(0, query.limit);
      return { items, next: rows.length > query.limit ? String(items.at(-1)?.id) : null };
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
      const [listed] = await listEntries(db, { cursor: String(id + 1), limit: 1 });
      if (listed?.id !== id) throw new HttpError(404, "there is no such entry");
      return { ...listed, payload: JSON.parse((await readEntry(db, id))?.payload ?? "null") };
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
      const text = await startExport(db, requireKey(settings), principal.name, query);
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
