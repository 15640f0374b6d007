// Recorded runs as a source. Only a run's evidence leaves this file, so no label can reach an author.
import { packCatalog } from "../../authoring/pack-catalog.js";
import type { SourcedRun } from "../../authoring/try-rules.js";
import { compileRules } from "../../engine/rules/rule-set.js";
import { InputError } from "../../lib/errors.js";
import { didYouMean } from "../../lib/yaml.js";
import { domainOf, readPack, taskOf } from "../../packs/pack.js";
import { judgeRecorded, recordedLookups } from "../../packs/recorded.js";
import { visitRuns } from "../run-files.js";
import { countOf } from "./output.js";
import type { RunSource, SourceFlags } from "./run-source.js";

export async function openPackRuns(dir: string, flags: SourceFlags): Promise<RunSource> {
  const pack = await readPack(dir);
  const domains = [...pack.domains.keys()];
  if (flags.agent !== undefined && !domains.includes(flags.agent))
    throw new InputError(`--agent: in a pack that is a domain, and this one has ${domains.join(", ")}`);
  const limit = flags.limit === undefined ? undefined : countOf("--limit", flags.limit);
  const noRules = compileRules([]);
  const runs: SourcedRun[] = [];
  const clean = await visitRuns(flags.runs ?? [], (run) => {
    const task = taskOf(pack, run);
    if (task.domain !== (flags.agent ?? task.domain)) return;
    const { evidence } = judgeRecorded(pack, run, noRules);
    runs.push({ evidence, answer: recordedLookups(domainOf(pack, task), task, evidence.changes) });
  });
  if (!clean && runs.length === 0) throw new InputError("no run could be read");
  if (!clean) process.exitCode = 2;
  const needRuns = (): void => {
    if (!flags.runs) throw new InputError("name the pack's runs with --runs FILE");
  };
  return {
    pack,
    async *runs() {
      needRuns();
      yield* runs.slice(0, limit);
    },
    async run(id) {
      needRuns();
      const found = runs.find(({ evidence }) => evidence.run.id === id);
      if (found) return found;
      const ids = runs.map(({ evidence }) => evidence.run.id);
      throw new InputError(`there is no run ${JSON.stringify(id)}.${didYouMean(id, ids)}`);
    },
    lookUp: async ({ answer }, requests) => ({ lookups: answer ? requests.map((request) => answer(request)) : [] }),
    catalog: async (agent = flags.agent) => packCatalog(pack, agent === undefined ? domains : [agent]),
    close: async () => {},
  };
}
