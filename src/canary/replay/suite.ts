import { DEMO_PACK, DEMO_RULES } from "../../demo/paths.js";
import { readPack } from "../../pack/pack.js";
import { readDomainRules } from "../../rules/pack-rules.js";
import type { Suite } from "./plan.js";

/** With no pack, the demo shop and its rules. A pack with no rules is judged by its answer keys. */
export async function openSuite(given: { pack?: string; rules?: string; answerKey?: boolean }): Promise<Suite> {
  const pack = await readPack(given.pack ?? DEMO_PACK);
  const rules = given.rules ?? (given.pack === undefined && !given.answerKey ? DEMO_RULES : undefined);
  return { pack, rules: rules === undefined ? undefined : readDomainRules(rules, pack.domains.keys()) };
}
