// Three nodes and all that they depend on, each part in a process of its own. All of it ends with the test.
import { generateKeyPairSync } from "node:crypto";
import { onTestFinished } from "vitest";
import { setUpSource } from "../../src/capture/setup.js";
import { folderWith } from "../support/cli.js";
import { startBroker } from "../support/kafka.js";
import { sqlOnce } from "../support/postgres.js";
import { startPostgres } from "../support/postgres-server.js";
import { startReceiver } from "../support/receiver.js";
import { superviseNode } from "./node.js";
import { RULES } from "./shop.js";
import { startWire } from "./wire.js";

export const SPANS_TOPIC = "spans";
export const VERDICTS_TOPIC = "verdicts";
const NODE_NAMES = ["node_a", "node_b", "node_c"];

async function wiredPostgres() {
  const server = await startPostgres();
  const wire = await startWire(() => Number(new URL(server.url).port));
  onTestFinished(() => Promise.all([wire.stop(), server.remove()]).then(() => {}));
  return { ...server, wire, urlFor: (role) => `postgres://${role}@127.0.0.1:${wire.port}/postgres` };
}

async function wiredBroker() {
  let port = 0;
  const wire = await startWire(() => port);
  const address = `127.0.0.1:${wire.port}`;
  const broker = await startBroker({
    listeners: { WIRED: "PLAINTEXT" },
    properties: { "advertised.listeners": `WIRED://${address}`, "inter.broker.listener.name": "WIRED" },
  });
  port = Number(broker.addresses.WIRED.split(":")[1]);
  onTestFinished(() => Promise.all([wire.stop(), broker.remove()]).then(() => {}));
  return { ...broker, wire, brokers: [address] };
}

export async function startCluster(schema: string) {
  const [store, database, broker] = await Promise.all([wiredPostgres(), wiredPostgres(), wiredBroker()]);
  const hook = { down: false, ...(await startReceiver(() => (hook.down ? 503 : 200))) };
  onTestFinished(hook.stop);
  // Each node has a role of its own, which tells who holds the slot.
  await sqlOnce(database.url, `${schema}; ${NODE_NAMES.map((name) => `CREATE USER ${name} SUPERUSER;`).join("")}`);
  await setUpSource({ name: "shop", url: database.url });

  const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  const shared = {
    storeUrl: store.urlFor("postgres"),
    rules: folderWith({ "rules.yaml": RULES }),
    audit: { key },
    alerts: { receivers: [{ name: "hook", type: "webhook", url: hook.url, perRun: true }] },
    kafka: {
      brokers: broker.brokers,
      topics: [{ name: SPANS_TOPIC, encoding: "otlp_json" }],
      verdictsTopic: VERDICTS_TOPIC,
    },
  };
  const nodes = await Promise.all(
    NODE_NAMES.map((name) =>
      superviseNode(name, { ...shared, sources: [{ name: "shop", url: database.urlFor(name) }] }),
    ),
  );

  async function holder() {
    const sql = "SELECT usename FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid";
    const [row] = await sqlOnce(database.url, sql).catch(() => []);
    return nodes.find(({ name }) => name === row?.usename);
  }

  return { store, database, broker, hook, nodes, holder, settings: shared };
}
