import { type Command, Option } from "commander";
import { apiClient } from "../../lib/api-client.js";
import { InputError } from "../../lib/errors.js";
import type { SettingFlags } from "../../node/overrides.js";
import type { Rejudged } from "../../runs/rejudge.js";
import { withSettings, withUsualValue } from "../flags.js";

export function addRejudgeCommand(program: Command): void {
  const url = new Option(
    "--url <url>",
    "the monitor, if it is not at the host and port of the settings; an admin token goes in WRITEWATCH_TOKEN",
  );
  withUsualValue(withSettings(program.command("rejudge")), url, "http://127.0.0.1:4318")
    .summary("judge stored runs again by the rules now in force")
    .description(
      "Have a running monitor judge its stored runs again by the rules now in force. Each run gets a new revision.\n" +
        "That can clear an incident, and never pages. To try a draft first, use `rules backtest`.",
    )
    .requiredOption("--since <duration>", "how far back, such as 6h or 7d")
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
