// The Collector takes minutes to build, so only `npm run test:matrix` runs these, or a WRITEWATCH_TEST_COLLECTOR of your own.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../support/cli.js";
import { startNode } from "../support/service.js";
import { freePort, TOOLS as INSTALLED, installOnce, onPath, ROOT } from "../support/tools.js";
import { exportTrace, hex, ownSettings } from "./support.js";

const BINARY = await findCollector(process.env.WRITEWATCH_TEST_COLLECTOR);
const TOOLS = ["refund", "refund", "refund", "refund"];
const ARGS = { "gen_ai.tool.call.arguments": '{"id":9007199254740993,"note":"é"}' };

/** `wanted` is its path, or "build". */
async function findCollector(wanted: string | undefined) {
  if (!wanted) return void process.stderr.write("Left out: the Collector. `npm run test:matrix` has it.\n");
  const advice = "Set WRITEWATCH_TEST_COLLECTOR to the path of otelcol-contrib";
  if (wanted !== "build") {
    if (!existsSync(wanted)) throw new Error(`there is no ${wanted}. ${advice}`);
    return wanted;
  }
  const cwd = join(INSTALLED, "collector");
  return installOnce(join(cwd, "otelcol"), () => {
    if (!onPath("go")) throw new Error(`there is no Collector, and no Go to build one. ${advice}`);
    mkdirSync(cwd, { recursive: true });
    const builder = ["run", "go.opentelemetry.io/collector/cmd/builder@v0.165.0"];
    // Unoptimised, it compiles sooner.
    const flags = [`--config=${join(ROOT, "test/kafka/collector-build.yaml")}`, "--gcflags=all=-N -l"];
    try {
      execFileSync("go", [...builder, ...flags], { cwd, stdio: ["ignore", 2, 2] });
    } catch (cause) {
      throw new Error(`the Collector could not be built. ${advice}`, { cause });
    }
  });
}

async function startCollector(files: string[], variables: Record<string, string>, more = "{}") {
  const address = `127.0.0.1:${await freePort()}`;
  const env = { COLLECTOR_HTTP_ADDRESS: address, COLLECTOR_GRPC_ADDRESS: "127.0.0.1:0", ...variables };
  const dir = folderWith({ "quiet.yaml": "service: { telemetry: { metrics: { level: none } } }", "more.yaml": more });
  const configs = [...files.map((file) => join(ROOT, "deploy", file)), join(dir, "quiet.yaml"), join(dir, "more.yaml")];
  const child = spawn(
    BINARY,
    configs.map((config) => `--config=${config}`),
    { env: { COLLECTOR_QUEUE_DIR: dir, ...env } },
  );
  const exited = once(child, "exit");
  const kill = async () => void (child.kill("SIGKILL") && (await exited));
  onTestFinished(kill);
  let output = "";
  child.stderr.on("data", (chunk) => {
    output += chunk;
  });
  await expect.poll(() => output).toContain("Everything is ready");
  // Together the spans are over a broker's limit, so the Collector has to split them.
  const attributes = { ...ARGS, padding: hex(200_000) };
  const send = () => exportTrace(new OTLPTraceExporter({ url: `http://${address}/v1/traces` }), TOOLS, attributes);
  return { kill, send, output: () => output };
}

async function expectRun(settings, traceId: string) {
  const node = await startNode(settings);
  onTestFinished(node.stop);
  await expect
    .poll(() => node.get(`/api/v1/runs/${traceId}`))
    .toMatchObject({ calls: TOOLS.map((tool) => ({ tool, args: { id: "9007199254740993", note: "é" } })) });
}

export function collector(rig) {
  test.skipIf(!BINARY)("delivers by HTTP, though the monitor was down and the Collector was killed", async () => {
    const port = await freePort();
    const variables = { WRITEWATCH_URL: `http://127.0.0.1:${port}`, COLLECTOR_QUEUE_DIR: folderWith() };
    const first = await startCollector(["collector.yaml"], variables);
    const traceId = await first.send();
    await expect.poll(first.output).toContain("Will retry");
    await first.kill();
    await startCollector(["collector.yaml"], variables);
    await expectRun({ port }, traceId);
  });

  test.skipIf(!BINARY).each([
    ["otlp_proto", "lz4", true],
    ["otlp_json", "snappy", true],
    ["otlp_proto", "zstd", false],
    ["otlp_json", "gzip", false],
  ])("delivers through Kafka as %s with %s, keyed by trace: %s", async (encoding, compression, keyed) => {
    const kafka = ownSettings(rig.broker.brokers, encoding);
    const exporter = { partition_traces_by_id: keyed, producer: { compression } };
    const { send } = await startCollector(
      ["collector.yaml", "collector-kafka.yaml"],
      { KAFKA_BROKER: kafka.brokers[0], KAFKA_TOPIC: kafka.group, KAFKA_ENCODING: encoding },
      JSON.stringify({ exporters: { "kafka/writewatch": exporter } }),
    );
    await expectRun({ kafka }, await send());
  });
}
