import type { Command } from "commander";
import { OVERRIDES, type SettingFlags } from "../../node/overrides.js";
import { withSettings } from "../flags.js";
import { untilSignalled } from "../signals.js";

export function addServeCommand(program: Command): void {
  withSettings(program.command("serve"), ...OVERRIDES.map(({ name }) => name))
    .summary("run the monitor")
    .description(
      "Run the monitor: OTLP intake, capture, the judge, alerts, the API and the console, on one port.\n" +
        "With nothing set, it keeps its store in the data folder and listens on loopback with no login.",
    )
    .action(async (flags: SettingFlags) => {
      const { loadSettings } = await import("../../node/load-settings.js");
      const settings = loadSettings(flags);
      const signalled = untilSignalled();
      const { startNode } = await import("../../node/start.js");
      const node = await startNode(settings);
      node.log.info({ url: node.url, grpcUrl: node.grpcUrl }, "listening");
      await signalled;
      await node.stop();
    });
}
