import { z } from "zod";

export const AuthSettings = z.strictObject({});
export type AuthSettings = z.infer<typeof AuthSettings>;
