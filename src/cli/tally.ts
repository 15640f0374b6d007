import type { Outcome } from "../model/verdict.js";

interface Counts {
  failing: number;
  caught: number;
  passing: number;
  flagged: number;
  undecided: number;
  suspectFailing: number;
  suspectPassing: number;
}

/** Verdicts against the labels that runs carry, by domain and by kind. */
export class Tally {
  private readonly outcomes = new Map<Outcome, number>();
  private readonly groups = new Map<string, Counts>();
  private suspects = 0;

  constructor(private readonly showsSuspects = false) {}

  add(
    verdict: Outcome,
    domain: string,
    kind: string | null | undefined,
    shouldPass: boolean | undefined,
    isSuspect = false,
  ): void {
    if (isSuspect) this.suspects++;
    this.outcomes.set(verdict, (this.outcomes.get(verdict) ?? 0) + 1);
    if (shouldPass === undefined) return;
    for (const name of [`domain ${domain}`, `kind ${kind ?? "(none)"}`, "total"]) {
      const counts = this.groups.get(name) ?? {
        failing: 0,
        caught: 0,
        passing: 0,
        flagged: 0,
        undecided: 0,
        suspectFailing: 0,
        suspectPassing: 0,
      };
      this.groups.set(name, counts);
      counts[shouldPass ? "passing" : "failing"]++;
      if (isSuspect) counts[shouldPass ? "suspectPassing" : "suspectFailing"]++;
      if (verdict === "fail") counts[shouldPass ? "flagged" : "caught"]++;
      else if (verdict !== "pass") counts.undecided++;
    }
  }

  toString(): string {
    const total = [...this.outcomes.values()].reduce((sum, count) => sum + count, 0);
    const summary = [`${total} judged`, ...[...this.outcomes].sort().map(([verdict, count]) => `${count} ${verdict}`)];
    if (this.showsSuspects) summary.push(`${this.suspects} suspect`);
    if (this.groups.size === 0) return summary.join(", ");
    const width = Math.max(...[...this.groups.keys()].map((name) => name.length));
    const line = (name: string, ...cells: string[]) =>
      name.padEnd(width) + cells.map((text) => text.padStart(20)).join("");
    const rows = [...this.groups]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, n]) => {
        const suspects = this.showsSuspects
          ? [share(n.suspectFailing, n.failing), share(n.suspectPassing, n.passing)]
          : [];
        return line(name, share(n.caught, n.failing), share(n.flagged, n.passing), String(n.undecided), ...suspects);
      });
    const suspects = this.showsSuspects ? ["wrong and suspect", "right and suspect"] : [];
    return [line("", "caught", "false alarms", "undecided", ...suspects), ...rows, "", summary.join(", ")].join("\n");
  }
}

function share(part: number, whole: number): string {
  return whole === 0 ? "-" : `${part}/${whole} ${`${((100 * part) / whole).toFixed(1)}%`.padStart(6)}`;
}
