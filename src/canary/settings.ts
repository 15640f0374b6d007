import { z } from "zod";

export const CanarySettings = z.strictObject({});
export type CanarySettings = z.infer<typeof CanarySettings>;
