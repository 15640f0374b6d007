import { z } from "zod";

/** What a reviewer says of a run. */
export const Decision = z.enum(["confirmed", "false_alarm", "fixed"]);
export type Decision = z.infer<typeof Decision>;
