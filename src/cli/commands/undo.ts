import { type Command, Option } from "commander";
import { apiClient } from "../../lib/api-client.js";
import { HttpError, InputError } from "../../lib/errors.js";
import { PRODUCTION } from "../../model/scope.js";
import type { SettingFlags } from "../../node/overrides.js";
import type { UndoReply } from "../../server/routes/reviews.js";
import { withSettings } from "../flags.js";

type Flags = SettingFlags & { url?: string; rows: "all" | "findings" };

export function addUndoCommand(program: Command): void {
  withSettings(program.command("undo"), "dataDir", "storeUrl")
    .summary("draft the SQL that undoes a wrong run")
    .description(
      "Print the SQL that undoes a run which a reviewer has confirmed to be wrong. Writewatch never runs it.\n" +
        "The SQL changes nothing if a row is no longer as the run left it.",
    )
    .argument("<run>", "the run's id")
    .addOption(
      new Option("--rows <which>", "every row that it changed, or those that its findings name")
        .choices(["all", "findings"])
        .default("all"),
    )
    .option("--url <url>", "ask a running monitor, with the token in WRITEWATCH_TOKEN")
    .action(async (id: string, flags: Flags) => {
      const path = `/api/v1/runs/${encodeURIComponent(id)}/undo?rows=${flags.rows}`;
      process.stdout.write(
        flags.url ? (await apiClient(flags.url).get<UndoReply>(path)).sql : await fromStore(id, flags),
      );
    });
}

async function fromStore(id: string, flags: Flags): Promise<string> {
  const { loadSettings } = await import("../../node/load-settings.js");
  const { openStore } = await import("../../store/open.js");
  const { undoOfRun } = await import("../../reviews/undo.js");
  const db = await openStore(loadSettings(flags));
  try {
    return await undoOfRun(db, PRODUCTION, id, flags.rows === "findings");
  } catch (error) {
    throw error instanceof HttpError ? new InputError(error.message) : error;
  } finally {
    await db.close();
  }
}
