import { z } from "zod";
import { changeOfSnapshot } from "../../capture/snapshots.js";
import { SCOPE_HEADER } from "../../model/protocol.js";
import { SnapshotsRequest } from "../../model/requests.js";
import { scopeKind } from "../../model/scope.js";
import { insertChanges } from "../../store/changes.js";
import { type Route, route } from "../route.js";

export const routes: Route[] = [
  route({
    method: "post",
    path: "/api/v1/snapshots",
    summary: "Store records of another system, as read before and after a call. Posting one twice changes nothing",
    role: "ingest",
    body: SnapshotsRequest,
    reply: z.object({ accepted: z.number() }),
    async handle({ monitor, request, body }) {
      const kind = scopeKind(await monitor.scopeOf(request.get(SCOPE_HEADER)));
      const changes = body.snapshots.map((snapshot) => changeOfSnapshot(snapshot, monitor.redactor));
      await monitor.db.transaction((tx) => insertChanges(tx, changes, kind));
      monitor.wake();
      return { accepted: changes.length };
    },
  }),
];
