import type { SpanExporter } from "@opentelemetry/sdk-trace";
import type { KafkaExporterOptions } from "../kafka/span-exporter.js";

export interface WritewatchOptions {
  /** The agent's name, which picks its rules. Default: OTEL_SERVICE_NAME, else "agent". */
  agent?: string;
  version?: string;
  /** The monitor. Default: WRITEWATCH_URL, else http://127.0.0.1:4318. */
  url?: string;
  /** A token with the role `ingest`. Default: WRITEWATCH_TOKEN. */
  token?: string;
  /** Sent with every request to the monitor. */
  headers?: Record<string, string>;
  /** Sends spans through Kafka. `verify` and snapshots still go to `url`. */
  kafka?: KafkaExporterOptions;
  /** Sends spans some other way. `verify` and snapshots still go to `url`. */
  exporter?: SpanExporter;
  /** Starts OpenTelemetry for the whole process, so that a framework's spans are sent too. For an application with none. */
  startOpenTelemetry?: boolean;
  /** Adds to the message of a tool's error whether it is worth another try. Default: only for gated tools. */
  explainErrors?: boolean;
  /** Hears of evidence that could not be sent. Default: a process warning, at most once a minute. */
  onError?(error: Error): void;
}
