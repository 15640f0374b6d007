import { z } from "zod";
import { changeOfSnapshot } from "../../capture/snapshots.js";
import { insertChanges } from "../../evidence/changes.js";
import type { Intake } from "../../intake/intake.js";
import { SCOPE_HEADER } from "../../model/protocol.js";
import { SnapshotsRequest } from "../../model/requests.js";
import { scopeKind } from "../../model/scope.js";
import type { Redactor } from "../../redaction/redact.js";
import type { Db } from "../../store/db.js";
import { type Route, route } from "../route.js";

export const snapshotRoutes = (db: Db, intake: Intake, redactor: Redactor, onStored: () => void): Route[] => [
  route({
    method: "post",
    path: "/api/v1/snapshots",
    summary: "Store records of another system, as read before and after a call. Posting one twice changes nothing",
    role: "ingest",
    body: SnapshotsRequest,
    reply: z.object({ accepted: z.number() }),
    async handle({ request, body }) {
      const kind = scopeKind(await intake.scopeOf(request.get(SCOPE_HEADER)));
      const changes = body.snapshots.map((snapshot) => changeOfSnapshot(snapshot, redactor));
      await db.transaction((tx) => insertChanges(tx, changes, kind));
      onStored();
      return { accepted: changes.length };
    },
  }),
];
