import { join } from "node:path";
import { onTestFinished } from "vitest";
import { runLive } from "../../src/canary/live/live.js";
import { LiveSettings } from "../../src/canary/settings.js";
import { readPack } from "../../src/packs/pack.js";
import { folderWith } from "./cli.js";
import { deskPack, deskSandbox, deskScript, liveSettings } from "./desk.js";
import { scriptedModels } from "./scripted-models.js";

const PRICE = { input: 1000, output: 0 };
export const PRICES = { agent: PRICE, user: PRICE, judge: PRICE };

/** A desk's sandbox and models, with a live run in this process and the command line for one. */
export async function rig({ script = deskScript(), interfere = undefined, tasks = 1, rubrics = [] } = {}) {
  const [sandbox, models] = await Promise.all([deskSandbox(interfere), scriptedModels(script)]);
  onTestFinished(() => void [sandbox.close(), models.close()]);
  const dir = deskPack(tasks, { rubrics });
  const pack = await readPack(dir);
  const entries = [];
  const live = (more = {}, options = {}) =>
    runLive({
      pack,
      settings: LiveSettings.parse(liveSettings(sandbox, models, more)),
      journal: { entries: [...entries], append: async (entry) => void entries.push(JSON.parse(JSON.stringify(entry))) },
      signal: new AbortController().signal,
      ...options,
    });
  const out = folderWith();
  const command = (more = {}) => {
    const settings = { canary: { pack: dir, live: liveSettings(sandbox, models, more) } };
    return ["canary", "live", "--out", out, "-c", join(folderWith({ "s.yaml": JSON.stringify(settings) }), "s.yaml")];
  };
  return { sandbox, models, live, command, out, dir };
}
