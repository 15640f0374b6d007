import { z } from "zod";

export const RedactSettings = z.strictObject({});
export type RedactSettings = z.infer<typeof RedactSettings>;
