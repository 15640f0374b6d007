import type { ReactNode } from "react";
import { count, plural } from "../lib/format.js";
import { type Query, withQuery } from "../lib/location.js";

/** The address of the list of all runs that meet a filter. */
export const runsPath = (filter: Query): string => withQuery("/runs", { view: "all", ...filter });

/** A number of runs, which opens the list of just those. `noun` takes a plural, and `adjective` does not. */
export function RunsLink({
  runs,
  filter,
  noun,
  adjective,
}: {
  runs: number;
  filter: Query;
  noun?: string;
  adjective?: string;
}): ReactNode {
  const text = `${noun ? plural(runs, noun) : count(runs)}${adjective ? ` ${adjective}` : ""}`;
  if (runs === 0) return <span className="muted">{text}</span>;
  return (
    <a className="figure" href={runsPath(filter)}>
      {text}
    </a>
  );
}
