import { z } from "zod";
import { Duration } from "../lib/time.js";

const Text = z.string().min(1);
const Topic = z
  .string()
  .regex(/^[\w.-]{1,249}$/, "expected a topic name: letters, digits, dots, dashes and underscores");
const Broker = z.string().regex(/^[\w.-]+:\d{1,5}$/, 'expected one host and port, such as "kafka:9092"');

const Tls = z
  .strictObject({ caFile: Text.optional(), certFile: Text.optional(), keyFile: Text.optional() })
  .refine((tls) => !tls.certFile === !tls.keyFile, "certFile and keyFile go together");

const Sasl = z.discriminatedUnion("mechanism", [
  z.strictObject({ mechanism: z.enum(["plain", "scram-sha-256", "scram-sha-512"]), username: Text, password: Text }),
  z
    .strictObject({
      mechanism: z.literal("oauthbearer"),
      /** Read again for every connection, so that something else can renew it. */
      tokenFile: Text.optional(),
      /** OAuth's client credentials grant. */
      client: z
        .strictObject({ tokenUrl: z.url({ protocol: /^https?$/ }), id: Text, secret: Text, scope: Text.optional() })
        .optional(),
      extensions: z.record(z.string(), z.string()).optional(),
    })
    .refine((sasl) => !sasl.tokenFile !== !sasl.client, "expected either tokenFile or client"),
]);

export const KafkaSettings = z
  .strictObject({
    brokers: z.array(Broker).min(1),
    tls: z.union([z.boolean(), Tls]).optional(),
    sasl: Sasl.optional(),
    /** The topics to read. With none, the node only publishes verdicts. */
    topics: z
      .array(z.strictObject({ name: Topic, encoding: z.enum(["otlp_proto", "otlp_json", "event_json"]) }))
      .default([{ name: "writewatch.spans", encoding: "otlp_proto" }]),
    group: Text.default("writewatch"),
    /** How long a dead node keeps its partitions. */
    sessionTimeout: Duration.prefault("10s"),
    deadLetterTopic: Topic.default("writewatch.dead-letters"),
    verdictsTopic: Topic.optional(),
  })
  .refine(({ topics, deadLetterTopic, verdictsTopic }) => {
    const names = [...topics.map(({ name }) => name), deadLetterTopic, verdictsTopic];
    return new Set(names).size === names.length;
  }, "a topic is named twice among topics, deadLetterTopic and verdictsTopic");
export type KafkaSettings = z.infer<typeof KafkaSettings>;

export type KafkaConnection = Pick<KafkaSettings, "brokers" | "tls" | "sasl">;
export type Encoding = KafkaSettings["topics"][number]["encoding"];
