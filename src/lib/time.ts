import ms, { type StringValue } from "ms";
import { z } from "zod";

const HINT = 'expected a duration with a unit, such as "500ms", "30s", "5m" or "7d"';

/** Written as "30s", read as milliseconds. */
export const Duration = z
  .string(HINT)
  .regex(/^\d+(\.\d+)? ?(ms|s|m|h|d)$/, HINT)
  .transform((text) => ms(text as StringValue));

export const Time = z.iso.datetime({ offset: true });
