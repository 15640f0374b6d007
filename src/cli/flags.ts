// What several commands do with their flags.
import type { Command, Option } from "commander";
import { flagOf, OVERRIDES, type OverrideName, variableOf } from "../node/overrides.js";

/** Gives a command `--config` and the named flags, for `loadSettings`. */
export function withSettings(command: Command, ...names: OverrideName[]): Command {
  command.option("-c, --config <file>", "settings file (default: writewatch.yaml, if it is there) [WRITEWATCH_CONFIG]");
  for (const { name, argument, help } of OVERRIDES.filter((override) => names.includes(override.name))) {
    command.option(`${flagOf(name)} <${argument}>`, `${help} [${variableOf(name)}]`);
  }
  return command;
}

/** Reads a flag that may be given more than once. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Adds a flag whose default the help shows, and the action does not get, since there it depends on other things. */
export function withUsualValue(command: Command, option: Option, usual: string): Command {
  const name = option.attributeName();
  return command.addOption(option.default(usual)).hook("preAction", () => {
    if (command.getOptionValueSource(name) === "default") command.setOptionValue(name, undefined);
  });
}
