// A throwaway Apache Kafka broker in KRaft mode, on loopback.
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { fromMaven } from "./java.js";
import { freePort, need, ROOT } from "./tools.js";

const run = promisify(execFile);
const QUICK_JVM = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];

async function installKafka() {
  const { java, jars } = await fromMaven("kafka-4", join(ROOT, "test/support/kafka-pom.xml"));
  return { java, flags: [...QUICK_JVM, "-cp", jars] };
}

/** Java and Kafka's jars, or undefined where they cannot be had: `describe.skipIf(!(await needKafka("x")))`. */
export function needKafka(suite: string) {
  return need(suite, installKafka);
}

interface BrokerOptions {
  /** More listeners: the security protocol of each, by name. */
  listeners?: Record<string, string>;
  properties?: Record<string, string | number | boolean>;
  /** More arguments for `kafka-storage format`. */
  format?: string[];
  javaFlags?: string[];
}

/** Topics are made at first use, with three partitions. */
export async function startBroker({
  listeners = {},
  properties = {},
  format = [],
  javaFlags = [],
}: BrokerOptions = {}) {
  const { java, flags } = await installKafka();
  const dir = mkdtempSync(join(tmpdir(), "writewatch-kafka-"));
  const protocols = { PLAINTEXT: "PLAINTEXT", CONTROLLER: "PLAINTEXT", ...listeners };
  const addresses: Record<string, string> = {};
  for (const name of Object.keys(protocols)) addresses[name] = `127.0.0.1:${await freePort()}`;
  const joined = (pairs: object, between: string, after = ",") =>
    Object.entries(pairs)
      .map((pair) => pair.join(between))
      .join(after);
  const config = join(dir, "server.properties");
  const all = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.quorum.voters": `1@${addresses.CONTROLLER}`,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    listeners: joined(addresses, "://"),
    "listener.security.protocol.map": joined(protocols, ":"),
    "log.dirs": join(dir, "data"),
    "num.partitions": 3,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "log.cleaner.dedupe.buffer.size": 2 ** 21,
    "log.index.size.max.bytes": 2 ** 18,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    ...properties,
  };
  writeFileSync(config, joined(all, "=", "\n"));
  const clusterId = `--cluster-id=${randomBytes(16).toString("base64url")}`;
  await run(java, [...flags, "kafka.tools.StorageTool", "format", clusterId, "-c", config, ...format]);

  let stop = async (_signal?: NodeJS.Signals) => {};
  async function start() {
    const child = spawn(java, [...flags, ...javaFlags, "kafka.Kafka", config], { stdio: ["ignore", "ignore", "pipe"] });
    const exited = once(child, "close");
    const kill = () => child.kill("SIGKILL");
    process.once("exit", kill);
    stop = async (signal = "SIGTERM") => {
      child.kill(signal);
      await exited;
      process.off("exit", kill);
    };
    const output: string[] = [];
    await new Promise<void>((resolve, reject) => {
      createInterface({ input: child.stderr }).on("line", (line) => {
        if (output.push(line) > 40) output.shift();
        if (line.includes("Kafka Server started")) resolve();
      });
      exited.then(([status]) => reject(new Error(`Kafka exited with ${status}:\n${output.join("\n")}`)), reject);
    });
  }
  await start();
  return {
    brokers: [addresses.PLAINTEXT],
    addresses,
    /** Starts it again, on the same data and ports. */
    start,
    stop: (signal?: NodeJS.Signals) => stop(signal),
    async remove() {
      await stop("SIGKILL");
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
