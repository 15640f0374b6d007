// What a silence would hold back, so that a mistyped name does not pass for a quiet night.

import { didYouMean } from "../lib/yaml.js";
import { covers, fits } from "./routing.js";
import type { Incident, Silence, SilenceReach } from "./schemas.js";

export interface Silenceable {
  agents: string[];
  rules: string[];
  open: Incident[];
}

export function reachOf(silence: Pick<Silence, "agent" | "rule">, { agents, rules, open }: Silenceable): SilenceReach {
  function mismatch(what: "agent" | "rule", known: string[]): string | undefined {
    const pattern = silence[what];
    const names = [...known, ...open.flatMap((incident) => incident[what] ?? [])];
    if (pattern === null || pattern === "*" || names.some((name) => fits(pattern, name))) return undefined;
    return `No known ${what} matches "${pattern}", so this silences nothing yet.${didYouMean(pattern, names)}`;
  }
  return {
    openIncidents: open.filter((incident) => covers(silence, incident)).length,
    unmatched: { agent: mismatch("agent", agents), rule: mismatch("rule", rules) },
  };
}
