// Takes and gives up runs, so that two reviewers do not work on the same one.
import { useEffect, useState } from "react";
import type { AssignmentReply } from "../../reviews/schemas.js";
import { apiUrl, ask, send } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { toast } from "../ui/toast.js";
import { listsOfScope } from "./run-list.js";
import { inBatches } from "./saves.js";

const RENEW_MS = 20_000;

function showAssignees(scope: string, assignees: [id: string, assignee: string | null][]): void {
  for (const list of listsOfScope(scope)) list.noteAssignees(new Map(assignees));
}

async function report(failure: string, work: () => Promise<string>): Promise<void> {
  toast(await work().catch((error: Error) => `${failure} ${error.message}`));
}

export function take(scope: string, ids: string[], me: string, takeOver = false): Promise<void> {
  return report("Not assigned.", async () => {
    const all: AssignmentReply = { assigned: [], skipped: [] };
    for (const runs of inBatches(ids)) {
      const reply = await send<AssignmentReply>("POST", apiUrl("/assignments", { scope }), { runs, takeOver });
      all.assigned.push(...reply.assigned);
      all.skipped.push(...reply.skipped);
    }
    showAssignees(scope, [
      ...all.assigned.map((id): [string, string] => [id, me]),
      ...all.skipped.map(({ id, assignee }): [string, string | null] => [id, assignee]),
    ]);
    const [first] = all.skipped;
    const left = first ? ` Left out ${plural(all.skipped.length, "run")}, such as ${first.id}: ${first.reason}.` : "";
    return `Assigned to you: ${plural(all.assigned.length, "run")}.${left}`;
  });
}

export function giveUp(scope: string, ids: string[]): Promise<void> {
  return report("Still assigned to you.", async () => {
    for (const runs of inBatches(ids)) await send("POST", apiUrl("/assignments/releases", { scope }), { runs });
    showAssignees(
      scope,
      ids.map((id) => [id, null]),
    );
    return `Given up: ${plural(ids.length, "run")}.`;
  });
}

/** Holds a run while its page is in view. Gives the refusal, where somebody has it or has just decided it. */
export function useHold(scope: string, id: string, wanted: boolean): AssignmentReply["skipped"][number] | undefined {
  const [refusal, setRefusal] = useState<AssignmentReply["skipped"][number]>();
  useEffect(() => {
    if (!wanted) return;
    let turn: Promise<unknown> = Promise.resolve();
    // A hold is a courtesy, and ends by itself. The page reports an outage.
    function inTurn<Reply>(path: string, then: (reply: Reply) => void): void {
      turn = turn.then(() => ask<Reply>(apiUrl(path, { scope }), { runs: [id], brief: true })).then(then, () => {});
    }
    const hold = (): void =>
      inTurn<AssignmentReply>("/assignments", ({ skipped: [refused] }) => {
        setRefusal(refused);
        if (refused) showAssignees(scope, [[id, refused.assignee]]);
      });
    hold();
    const timer = setInterval(() => document.hidden || hold(), RENEW_MS);
    return () => {
      clearInterval(timer);
      inTurn<{ released: string[] }>("/assignments/releases", ({ released }) => {
        if (released.length > 0) showAssignees(scope, [[id, null]]);
      });
    };
  }, [scope, id, wanted]);
  return wanted ? refusal : undefined;
}
