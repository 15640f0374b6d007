// A release's settings, from a file and from the environment, in today's build.
import { generateKeyPairSync } from "node:crypto";
import { createRequire } from "node:module";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { folderWith } from "../support/cli.js";
import { fieldsOf } from "./compare.js";
import { cli, helpOf, needReleases, printed, TODAY } from "./releases.js";

// `audit key` reads all settings and connects to nothing, so nothing need listen here.
const url = "http://127.0.0.1:9/";
const databaseUrl = "postgres://127.0.0.1:9/shop";
const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
const match = { agents: ["support*"], rules: ["refund-*"], severities: ["critical", "error"] };
const model = { baseUrl: url, model: "m", apiKey: "k", temperature: 0, maxOutputTokens: 100 };
const brokers = ["127.0.0.1:9"];
const live = { sandbox: { url, apiKey: "k" }, user: { ...model, provider: "openai" } };
const login = (mechanism: string) => ({
  kafka: { brokers, tls: true, sasl: { mechanism, username: "u", password: "p" } },
});

const everything = (publicKey: string) => ({
  host: "127.0.0.1",
  port: 4318,
  publicUrl: url,
  dataDir: "data",
  storeUrl: databaseUrl,
  rules: "rules",
  logLevel: "warn",
  sources: [
    { name: "main", url: databaseUrl, mode: "wal", tables: ["a"], agents: ["a"], comments: true, slot: "a" },
    { name: "scratch", url: databaseUrl, mode: "triggers", schemas: ["a"], canary: true, journal: "2h" },
  ],
  intake: { maxBodyBytes: 1e6, maxSpans: 1000, maxDepth: 32, maxBytesInFlight: 1e7 },
  runs: { grace: "5s", quiet: "5m", settle: "500ms", captureWait: "1h", maxSpans: 10, maxChanges: 10, maxBytes: 1e6 },
  alerts: {
    receivers: [
      {
        name: "a",
        type: "webhook",
        url,
        match,
        secret: [`whsec_${"a".repeat(32)}`],
        headers: { a: "b" },
        perRun: true,
      },
      { name: "b", type: "webhook", url, secret: `whsec_${"a".repeat(32)}` },
      { name: "c", type: "slack", url, match },
      { name: "d", type: "pagerduty", url, match, routingKey: "a".repeat(32) },
      { name: "e", type: "alertmanager", url, match, headers: { a: "b" } },
    ],
    traceUrl: `${url}{traceId}`,
    updateEvery: "5m",
    resendEvery: "2m",
    giveUpAfter: "1d",
    stalledAfter: "1m",
    quietAfter: { support: "1h" },
  },
  audit: {
    trustedKeys: [publicKey],
    checkpointFile: "checkpoints.jsonl",
    retention: { spans: "7d", runs: "forever", canary: "30d" },
  },
  redact: {
    key: "a".repeat(16),
    dropColumns: { "*": ["password"] },
    hashColumns: { customers: ["email"] },
    hashArgs: { "*": ["contacts.*.phone"] },
    hashResults: { get_customer: ["email"] },
    dropReplies: true,
  },
  auth: {
    required: true,
    sessionLifetime: "1h",
    tokens: ["ingest", "viewer", "reviewer", "admin"].map((role) => ({ name: role, role, token: role.repeat(4) })),
    oidc: {
      issuer: url,
      clientId: "a",
      clientSecret: "b",
      scopes: ["openid"],
      nameClaim: "name",
      rolesClaim: "realm_access.roles",
      roles: { admin: ["a"], reviewer: ["b"], viewer: ["c"] },
      defaultRole: "viewer",
    },
  },
  canary: {
    schedule: "0 4 * * *",
    timezone: "Europe/Paris",
    overdue: "6h",
    pack: "pack",
    rules: "rules",
    via: "kafka",
    verdictTimeout: "2m",
    live: {
      ...live,
      name: "nightly",
      agent: { ...model, provider: "anthropic" },
      judge: { ...model, provider: "anthropic" },
      policies: "prompt",
      attempts: 2,
      concurrency: 2,
      maxTurns: 5,
      maxCalls: 50,
      attemptTimeout: "5m",
      maxCostUsd: 10,
      prices: { m: { input: 1, cachedInput: 0.1, output: 5 } },
      baselineNights: 7,
    },
  },
  kafka: {
    brokers,
    tls: { caFile: "ca.pem", certFile: "cert.pem", keyFile: "key.pem" },
    sasl: {
      mechanism: "oauthbearer",
      client: { tokenUrl: url, id: "a", secret: "b", scope: "c" },
      extensions: { a: "b" },
    },
    topics: ["otlp_proto", "otlp_json", "event_json"].map((encoding) => ({ name: encoding, encoding })),
    group: "a",
    sessionTimeout: "20s",
    deadLetterTopic: "dead",
    verdictsTopic: "verdicts",
  },
});

/** What cannot stand in the same file as the rest. */
const ALTERNATIVES = [
  {
    kafka: { brokers, sasl: { mechanism: "oauthbearer", tokenFile: "token" } },
    canary: {
      schedule: false,
      via: "http",
      live: {
        ...live,
        policies: "search",
        agent: { provider: "http", url, apiKey: "k", mcp: { host: "127.0.0.1", port: 0, publicUrl: url } },
      },
    },
  },
  ...["plain", "scram-sha-256", "scram-sha-512"].map(login),
];

/** Whether a field such as `.sources[].name` or `.alerts.quietAfter.*` is set. */
function isSet(value, [step, ...rest]: string[]): boolean {
  if (step === undefined || value === undefined) return value !== undefined;
  return (step === "[]" || step === "*" ? Object.values(value) : [value[step]]).some((part) => isSet(part, rest));
}

const fileOf = (settings: object) => join(folderWith({ "settings.yaml": stringify(settings) }), "settings.yaml");

describe.each(await needReleases("the settings"))("the settings of $name", ({ release }) => {
  describe.skipIf(!release)("in today's build", () => {
    test("are all taken from a file, with its variables filled in", async () => {
      const keyBy = (build, file: string) => printed(build, ["audit", "key", "--config", file], { AUDIT_KEY: key });
      const publicKey = await keyBy(release, fileOf({ audit: { key } }));
      const samples = [everything(publicKey.trim()), ...ALTERNATIVES].map((sample) => ({
        ...sample,
        audit: { ...sample.audit, key: `\${AUDIT_KEY}` },
      }));

      const { Settings } = await import(join(release.root, release.settingsModule));
      const { z } = createRequire(join(release.root, "package.json"))("zod");
      const fields = fieldsOf(z.toJSONSchema(Settings, { io: "input", unrepresentable: "any" }));
      expect(fields).toContain(".sources[].journal");
      const unsampled = fields.filter((field) => !samples.some((sample) => isSet(sample, field.match(/\[]|[\w*]+/g))));
      expect(unsampled, "settings that the samples above lack").toEqual([]);

      for (const sample of samples) expect(await keyBy(TODAY, fileOf(sample))).toBe(publicKey);
    });

    test("are all read from their variables", async () => {
      const variables = (await helpOf(release, ["serve"])).match(/WRITEWATCH_\w+/g);
      // A bad value is refused by its variable's name, which shows that the variable is read.
      const checked = ["PORT", "PUBLIC_URL", "STORE_URL", "LOG_LEVEL", "DATABASE_URL", "WEBHOOK_URL"];
      const bad = Object.fromEntries(checked.map((name) => [`WRITEWATCH_${name}`, "not valid"]));
      const { status, stderr } = await cli(TODAY, ["audit", "key"], bad);
      expect([status, stderr.match(/WRITEWATCH_\w+/g)?.sort()]).toEqual([2, Object.keys(bad).sort()]);

      // The store's tests run a monitor with the others.
      const others = ["CONFIG", "HOST", "DATA_DIR", "RULES"].map((name) => `WRITEWATCH_${name}`);
      expect([...Object.keys(bad), ...others].sort()).toEqual(variables.sort());
    });
  });
});
