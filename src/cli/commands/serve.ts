import type { Command } from "commander";
import { OVERRIDES, type SettingFlags, withSettings } from "../../settings/overrides.js";
import { untilSignalled } from "../signals.js";

export function register(program: Command): void {
  withSettings(program.command("serve"), ...OVERRIDES.map(({ name }) => name))
    .summary("run the monitor")
    .description(
      "Run the monitor: OTLP intake, capture, the judge, alerts, the API and the console, on one port.\n" +
        "With nothing set, it keeps its store in the data folder and listens on loopback with no login.",
    )
    .action(async (flags: SettingFlags) => {
      const { loadSettings } = await import("../../settings/load.js");
      const settings = loadSettings(flags);
      const signalled = untilSignalled();
      const { startService } = await import("../../service/start.js");
      const service = await startService(settings);
      service.monitor.log.info({ url: service.monitor.url }, "listening");
      await signalled;
      await service.stop();
    });
}
