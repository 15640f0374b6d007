// Times are ISO 8601 text, and are reckoned in whole microseconds.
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
  return Number.isNaN(ms) ? undefined : BigInt(ms) * 1000n + BigInt(fraction.padEnd(6, "0").slice(0, 6));
}

export function timeText(micros: bigint): string {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const whole = new Date(Number((micros - fraction) / 1000n)).toISOString().slice(0, -5);
  return fraction === 0n ? `${whole}Z` : `${whole}.${String(fraction).padStart(6, "0")}Z`;
}
