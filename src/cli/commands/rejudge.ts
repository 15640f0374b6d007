import type { Command } from "commander";
import { apiClient } from "../../lib/api-client.js";
import { InputError } from "../../lib/errors.js";
import type { SettingFlags } from "../../node/overrides.js";
import type { Rejudged } from "../../runs/rejudge.js";
import { withSettings } from "../flags.js";

export function addRejudgeCommand(program: Command): void {
  withSettings(program.command("rejudge"))
    .summary("judge stored runs again by the rules now in force")
    .description(
      "Have a running monitor judge its stored runs again by the rules now in force. Each run gets a new revision.\n" +
        "That can clear an incident, and never pages. To try a draft first, use `rules backtest`.",
    )
    .requiredOption("--since <duration>", "how far back, such as 6h or 7d")
    .option(
      "--url <url>",
      "the monitor (default: the host and port of the settings); an admin token goes in WRITEWATCH_TOKEN",
    )
    .action(async (flags: SettingFlags & { since: string; url?: string }) => {
      const { Duration } = await import("../../lib/time.js");
      const ageMs = Duration.safeParse(flags.since);
      if (!ageMs.success) throw new InputError(`--since: ${ageMs.error.issues[0]?.message}`);
      const since = new Date(Math.max(Date.now() - ageMs.data, 0)).toISOString();
      const api = apiClient(flags.url ?? (await import("../../node/load-settings.js")).monitorUrl(flags));
      const total = { judged: 0, revised: 0, skipped: 0 };
      for (let cursor: number | null = 0; cursor !== null; ) {
        const page: Rejudged = await api.post("/api/v1/rejudge", { since, cursor });
        for (const count of ["judged", "revised", "skipped"] as const) total[count] += page[count];
        cursor = page.next;
      }
      console.log(`${total.judged} runs judged, ${total.revised} revised, ${total.skipped} left as they were.`);
    });
}
