import type { Json, Row } from "../../lib/json.js";

export const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

export const count = (number: number): string => number.toLocaleString("en");

export const plural = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Never rounds a rare failure down to 0%, or up to 100%. */
export function percent(share: number | null): string {
  if (share === null || !Number.isFinite(share)) return "–";
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(ms < 10_000 ? 1 : 0))} s`;
  if (ms < 3_600_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} d`;
}

export function relative(time: Date): string {
  const ms = Date.now() - time.getTime();
  if (Math.abs(ms) < 45_000) return "just now";
  const span = duration(Math.max(60_000, Math.abs(ms)));
  return ms > 0 ? `${span} ago` : `in ${span}`;
}

export const day = (time: Date): string => time.toLocaleDateString(undefined, { month: "short", day: "numeric" });

/** Names its zone, as `moment` does. */
export const clock = (time: Date): string =>
  time.toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" });

/** The browser's zone, for the caption of days that `day` gives. */
export const zone = (): string => new Intl.DateTimeFormat().resolvedOptions().timeZone;

export const moment = (time: Date): string =>
  time.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

export function bytes(number: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, number)) / 3));
  return `${Number((number / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const plain = (value: Json): string => (typeof value === "string" ? value : JSON.stringify(value));

export function keyText(key: Row): string {
  return Object.entries(key)
    .map(([column, value]) => `${column}=${plain(value)}`)
    .join(", ");
}

/** The API's messages start in lower case, to follow "writewatch:" in a terminal. */
export const sentence = (text: string): string =>
  text.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1)).replace(/[^.!?]$/, "$&.");

export const isRecord = (value: Json | undefined): value is Row =>
  typeof value === "object" && value !== null && !Array.isArray(value);
