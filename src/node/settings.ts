import { z } from "zod";
import { AlertSettings } from "../alerts/settings.js";
import { ApprovalSettings } from "../approvals/settings.js";
import { AuditSettings } from "../audit/settings.js";
import { CanarySettings } from "../canary/settings.js";
import { SourceSettings } from "../capture/settings.js";
import { IntakeSettings } from "../intake/settings.js";
import { KafkaSettings } from "../kafka/settings.js";
import { CheckSettings } from "../learning/settings.js";
import { localUrl } from "../lib/address.js";
import { RedactSettings } from "../redaction/settings.js";
import { SpotCheckSettings } from "../reviews/settings.js";
import { RunSettings } from "../runs/settings.js";
import { AuthSettings } from "../server/access/settings.js";

const PORT = "expected a port from 0 to 65535";
const Port = z.preprocess(
  (port) => (typeof port === "string" && /^\d+$/.test(port) ? Number(port) : port),
  z.int(PORT).min(0, PORT).max(65535, PORT),
);

export const Settings = z.strictObject({
  host: z.string().min(1).default("127.0.0.1"),
  port: Port.default(4318),
  /** For OTLP/gRPC, which is off without it. */
  grpcPort: Port.optional(),
  /** The address that people open, for links in alerts and for sign-in. */
  publicUrl: z.url({ protocol: /^https?$/ }).optional(),
  dataDir: z.string().min(1).default(".writewatch"),
  storeUrl: z
    .string()
    .regex(/^postgres(ql)?:\/\//, "expected a postgres:// URL")
    .optional(),
  /** The folder of rule files. */
  rules: z.string().min(1).optional(),
  logLevel: z.enum(["debug", "info", "warn", "error", "silent"]).default("info"),
  sources: z
    .array(SourceSettings)
    .refine((sources) => new Set(sources.map(({ name }) => name)).size === sources.length, "two sources share a name")
    .default([]),
  intake: IntakeSettings.prefault({}),
  runs: RunSettings.prefault({}),
  checks: CheckSettings.prefault({}),
  spotChecks: SpotCheckSettings.prefault({}),
  alerts: AlertSettings.prefault({}),
  approvals: ApprovalSettings.prefault({}),
  audit: AuditSettings.prefault({}),
  redact: RedactSettings.prefault({}),
  auth: AuthSettings.prefault({}),
  canary: CanarySettings.prefault({}),
  kafka: KafkaSettings.optional(),
});
export type Settings = z.infer<typeof Settings>;

/** The address that links start with. `listeningAt` is needed only where the port was left to the system. */
export function baseUrlOf({ publicUrl, host, port }: Settings, listeningAt: string = localUrl(host, port)): string {
  return (publicUrl ?? listeningAt).replace(/\/+$/, "");
}
