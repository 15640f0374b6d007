import { z } from "zod";

export const AlertSettings = z.strictObject({
  receivers: z.array(z.strictObject({ name: z.string(), type: z.literal("webhook"), url: z.url() })).default([]),
});
export type AlertSettings = z.infer<typeof AlertSettings>;
