import { z } from "zod";

export const AuditSettings = z.strictObject({});
export type AuditSettings = z.infer<typeof AuditSettings>;
