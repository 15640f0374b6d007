// Times are ISO 8601 text, and are reckoned in whole microseconds.
import { RuleError } from "./halt.js";

const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?(?:Z|([+-]\d\d)(?::?(\d\d))?)?)?$/;
const MAX_LENGTH = 35;
const MAX_REMEMBERED = 2000;

/** Rules meet the same few times again and again. */
const parsed = new Map<string, bigint | undefined>();

/** Microseconds since 1970 of a date or a timestamp, which is UTC unless it says otherwise. */
export function microsOf(value: unknown): bigint | undefined {
  if (typeof value !== "string" || value[4] !== "-" || value[7] !== "-" || value.length > MAX_LENGTH) return undefined;
  if (parsed.size > MAX_REMEMBERED) parsed.clear();
  const micros = parsed.get(value) ?? parse(value);
  parsed.set(value, micros);
  return micros;
}

function parse(text: string): bigint | undefined {
  const parts = ISO.exec(text);
  if (!parts) return undefined;
  const [, date, clock = "00:00", seconds = "00", fraction = "", zoneHours = "+00", zoneMinutes = "00"] = parts;
  const ms = Date.parse(`${date}T${clock}:${seconds}${zoneHours}:${zoneMinutes}`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(ms) || new Date(date as string).getUTCDate() !== Number(date?.slice(8))) return undefined;
  return BigInt(ms) * 1000n + BigInt(fraction.padEnd(6, "0").slice(0, 6));
}

export function timeText(micros: bigint): string {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const date = new Date(Number((micros - fraction) / 1000n));
  if (!(date.getUTCFullYear() >= 0 && date.getUTCFullYear() <= 9999)) throw new RuleError("a time is out of range");
  const whole = date.toISOString().slice(0, -5);
  return fraction === 0n ? `${whole}Z` : `${whole}.${String(fraction).padStart(6, "0")}Z`;
}

/** A day that the month lacks becomes its last. */
export function monthsLater(micros: bigint, months: number): bigint {
  if (months === 0) return micros;
  const start = new Date(timeText(micros).slice(0, 10));
  const end = new Date(start);
  end.setUTCMonth(start.getUTCMonth() + months + 1, 0);
  if (Number.isNaN(end.getTime())) throw new RuleError("a time is out of range");
  end.setUTCDate(Math.min(start.getUTCDate(), end.getUTCDate()));
  return micros + BigInt(end.getTime() - start.getTime()) * 1000n;
}
