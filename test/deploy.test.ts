import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../src/node/load-settings.js";
import { fromConda, fromDebian, need, onPath, ROOT } from "./support/tools.js";

const DEPLOY = join(ROOT, "deploy");
const read = (path) => readFileSync(join(ROOT, path), "utf8");

const promtool = await need("the Prometheus rules", async () => {
  if (onPath("promtool")) return "promtool";
  // Newer releases of Debian give it a package of its own.
  return join(await fromDebian("promtool").catch(() => fromDebian("prometheus")), "usr/bin/promtool");
});
const compose = await need("the Compose stack", () => fromConda("docker-compose", "docker-compose"));

test.skipIf(!promtool)("the Prometheus rules pass their promtool tests", () => {
  expect(execFileSync(promtool, ["test", "rules", "prometheus-rules.test.yaml"], { cwd: DEPLOY }).toString()).toContain(
    "SUCCESS",
  );
});

test("the alert rules and the dashboard name only metrics that the monitor has", () => {
  const source = read("src/node/metrics.ts") + read("src/node/state-metrics.ts");
  const used = (read("deploy/prometheus-rules.yaml") + read("deploy/grafana-dashboard.json")).matchAll(
    /writewatch_(\w+)/g,
  );
  const names = [...new Set([...used].map(([, name]) => name.replace(/_total$/, "")))];
  expect(names.length).toBeGreaterThan(10);
  expect(names.filter((name) => !source.includes(`"${name}"`))).toEqual([]);
});

test.skipIf(!compose)("the Compose stack is valid, mounts what exists, and gives the monitor valid settings", () => {
  const env = { POSTGRES_PASSWORD: "secret", ADMIN_TOKEN: "0123456789abcdef" };
  const args = ["--file", join(DEPLOY, "compose/compose.yaml"), "config", "--format", "json"];
  const { services } = JSON.parse(execFileSync(compose, args, { env }).toString());
  expect(Object.keys(services).sort()).toEqual(["collector", "kafka", "monitor", "postgres", "setup"]);

  const mounts = Object.values(services).flatMap(({ volumes }) => volumes.filter(({ type }) => type === "bind"));
  expect(mounts.filter(({ source }) => !existsSync(source))).toEqual([]);
  const { environment } = services.monitor;
  const config = mounts.find(({ target }) => target === environment.WRITEWATCH_CONFIG).source;
  expect(loadSettings({ config }, environment).kafka.brokers).toEqual([services.collector.environment.KAFKA_BROKER]);
});
