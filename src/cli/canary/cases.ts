// The work of `writewatch canary cases`.
import type { CanaryCase, CanaryCases } from "../../canary/cases/schema.js";
import { printable } from "../../engine/judge/wording.js";
import { type ApiClient, apiClient } from "../../lib/api-client.js";
import { InputError } from "../../lib/errors.js";
import { monitorUrl } from "../../node/load-settings.js";
import type { SettingFlags } from "../../node/overrides.js";

export type CasesFlags = SettingFlags & { url?: string; format?: string };

const CASES = "/api/v1/canary/cases";
const STATES = {
  agrees: "the rules agree",
  disagrees: "the rules disagree",
  unknown: "a rule needs rows that the case lacks",
};

const monitor = (flags: CasesFlags): ApiClient => apiClient(flags.url ?? monitorUrl(flags));

function linesOf(one: CanaryCase): string[] {
  const { runId, agent, decision, outcome, problems } = one;
  const state = decision
    ? `${decision.replace("_", " ")}, ${outcome ? STATES[outcome] : "not checked yet"}`
    : "its review was taken back";
  return [`${one.name}: run ${runId} of ${agent}: ${state}`, ...problems.map((problem) => `  ${problem}`)];
}

function print({ items, scheduled }: CanaryCases, { format }: CasesFlags): void {
  if (format === "json") console.log(JSON.stringify(items));
  else console.log(items.flatMap(linesOf).map(printable).join("\n") || "There are no cases.");
  if (!scheduled) console.error("writewatch: this monitor has no nightly replay. Set canary.schedule to turn it on");
}

export async function addCommand(run: string, flags: CasesFlags): Promise<void> {
  print(await monitor(flags).post(CASES, { run }), flags);
}

export async function listCommand(flags: CasesFlags): Promise<void> {
  print(await monitor(flags).get(CASES), flags);
}

/** Gives the exit status. */
export async function checkCommand(flags: CasesFlags): Promise<number> {
  const checked = await monitor(flags).post<CanaryCases>(`${CASES}/check`);
  print(checked, flags);
  return checked.items.some(({ outcome }) => outcome === "disagrees") ? 1 : 0;
}

export async function removeCommand(name: string, flags: CasesFlags): Promise<void> {
  const api = monitor(flags);
  const { items } = await api.get<CanaryCases>(CASES);
  const found = items.filter((one) => one.name === name || one.runId === name);
  const [one] = found;
  if (!one) throw new InputError(`there is no case ${JSON.stringify(name)}, and none of a run with that id`);
  if (found.length > 1)
    throw new InputError(`${JSON.stringify(name)} fits ${found.map((one) => one.name).join(" and ")}`);
  await api.delete(`${CASES}/${one.id}`);
  console.log(printable(`Removed ${one.name}, of run ${one.runId}.`));
}
