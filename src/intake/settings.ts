import { z } from "zod";

export const IntakeSettings = z.strictObject({});
export type IntakeSettings = z.infer<typeof IntakeSettings>;
