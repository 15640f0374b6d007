import type { ReactNode } from "react";
import { percent } from "../lib/format.js";

export interface Bar {
  id: number;
  /** Under the axis. */
  label: string;
  /** From 0 to 1. Null where nothing was measured, which differs from 0. */
  share: number | null;
  tone: "bad" | "good";
  /** With no share to draw: a hatched column that says that the time went wrong, or is under way. */
  mark?: "bad" | "info";
  /** Lines for the tooltip. */
  details: string[];
  href: string;
}

const SCALES = [0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1];
const LABELS = 6;

/** Shares over time. Each bar leads to what it counts. */
export function BarChart({ bars, full }: { bars: Bar[]; full?: boolean }): ReactNode {
  const highest = Math.max(0, ...bars.map(({ share }) => share ?? 0));
  const top = full ? 1 : (SCALES.find((scale) => scale >= (highest || 0.1)) ?? 1);
  const every = Math.ceil(bars.length / LABELS);
  return (
    <div className="chart">
      <div className="axis" aria-hidden>
        <span>{percent(top)}</span>
        <span>{percent(top / 2)}</span>
        <span>0%</span>
      </div>
      <div className="bars">
        {bars.map(({ id, label, share, tone, mark, details, href }, index) => (
          <a
            key={id}
            href={href}
            className={index < bars.length / 2 ? "early" : "late"}
            aria-label={details.join(", ")}
            tabIndex={share || mark ? 0 : -1}
          >
            {mark && <i className={`mark ${mark}`} />}
            {!mark && share !== null && (
              <i className={share ? tone : "zero"} style={{ height: `${(share / top) * 100}%` }} />
            )}
            {(bars.length - 1 - index) % every === 0 && <small>{label}</small>}
            <span className="tip">{details.join("\n")}</span>
          </a>
        ))}
      </div>
    </div>
  );
}

export function Sparkline({ values }: { values: number[] }): ReactNode {
  const top = Math.max(1, ...values);
  const path = values.map((value, index) => (value ? `M${index + 0.5} 16V${14 - (value / top) * 14}` : "")).join("");
  return (
    <svg className="sparkline" viewBox={`0 0 ${values.length} 16`} preserveAspectRatio="none" aria-hidden="true">
      <path d={path} />
    </svg>
  );
}
