import type { Command } from "commander";
import { InputError } from "../../lib/errors.js";
import type { SettingFlags } from "../../node/overrides.js";
import { withSettings } from "../flags.js";

export function addAlertsCommand(program: Command): void {
  const alerts = program.command("alerts").description("try the receivers of alerts");
  withSettings(alerts.command("test"), "webhookUrl", "publicUrl")
    .summary("send a sample alert")
    .description("Send a sample alert, which pages whoever is on call. Exits with 1 if a receiver does not take it.")
    .argument("[receivers...]", "names of receivers (default: all)")
    .action(async (names: string[], flags: SettingFlags) => {
      const { loadSettings } = await import("../../node/load-settings.js");
      const { sendSample } = await import("../../alerts/check.js");
      const { baseUrlOf } = await import("../../node/settings.js");
      const settings = loadSettings(flags);
      const { receivers } = settings.alerts;
      if (receivers.length === 0) throw new InputError("no receiver is set. Give --webhook-url, or alerts.receivers");
      const known = receivers.map(({ name }) => name);
      const unknown = names.find((name) => !known.includes(name));
      if (unknown !== undefined)
        throw new InputError(`no receiver is named "${unknown}". There are: ${known.join(", ")}`);
      for (const receiver of receivers.filter(({ name }) => names.length === 0 || names.includes(name))) {
        const error = await sendSample(settings.alerts, baseUrlOf(settings), receiver);
        console.log(`${receiver.name} (${receiver.type}): ${error ? `failed: ${error}` : "delivered"}`);
        if (error) process.exitCode = 1;
      }
    });
}
