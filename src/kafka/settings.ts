import { z } from "zod";

export const KafkaSettings = z.strictObject({
  brokers: z.array(z.string()).min(1),
  verdictsTopic: z.string().optional(),
});
export type KafkaSettings = z.infer<typeof KafkaSettings>;
