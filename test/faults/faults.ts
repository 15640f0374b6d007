// The kinds of fault. Each breaks one part of the cluster, and resolves once that part is back.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { pick, seeded, shuffled } from "./random.js";

/** Longer than the leases on a slot and on runs, and than a Kafka session. */
const FREEZE_MS = 13_000;

const outage = (random) => sleep(500 + random() * 3000);

async function restart(part, how, random) {
  const status = await part.stop(how);
  await outage(random);
  await part.start();
  return status;
}

async function cut(wires, random) {
  for (let times = 0; times < 4; times++) {
    for (const wire of wires) wire.cut();
    await sleep(random() * 800);
  }
}

async function holderOf(cluster) {
  for (;;) {
    const node = await cluster.holder();
    if (node) return node;
    await sleep(200);
  }
}

async function freeze(node) {
  node.signal("SIGSTOP");
  await sleep(FREEZE_MS);
  node.signal("SIGCONT");
}

const anyNode = ({ nodes }, random) => pick(random, nodes);
const restartPostgres = (server, random) => restart(server, pick(random, ["fast", "immediate"]), random);

/** Each kind has a function that picks its victim, and one that harms it. */
const KINDS = {
  "kill a node": [anyNode, (node, random) => restart(node, "SIGKILL", random)],
  "kill the slot's holder": [holderOf, (node, random) => restart(node, "SIGKILL", random)],
  "drain a node": [anyNode, async (node, random) => expect(await restart(node, "SIGTERM", random)).toBe(0)],
  "freeze a node": [anyNode, freeze],
  "restart the broker": [
    ({ broker }) => broker,
    (broker, random) => restart(broker, pick(random, ["SIGTERM", "SIGKILL"]), random),
  ],
  "restart the store": [({ store }) => store, restartPostgres],
  "restart the database": [({ database }) => database, restartPostgres],
  "cut off the store": [({ store }) => store, ({ wire }, random) => cut([wire], random)],
  "cut off the database": [({ database }) => database, ({ wire }, random) => cut([wire], random)],
  "cut off the broker": [({ broker }) => broker, ({ wire }, random) => cut([wire], random)],
  "cut off the exporter": [
    ({ nodes }) => nodes,
    (nodes, random) =>
      cut(
        nodes.map(({ wire }) => wire),
        random,
      ),
  ],
  "fail the receiver": [
    ({ hook }) => hook,
    async (hook, random) => {
      hook.down = true;
      await outage(random);
      hook.down = false;
    },
  ],
};

export const KIND_COUNT = Object.keys(KINDS).length;

/** All kinds in a seeded order, then all again in another. Faults overlap, unless they have the same victim. */
export function faultInjector(cluster, seed: number, log) {
  const busy = new Map();
  const counts = {};
  const errors = [];
  return {
    counts,
    /** Resolves when the fault has begun. */
    async begin(index: number) {
      const round = Math.floor(index / KIND_COUNT);
      const kind = shuffled(seeded(seed, "faults", round), Object.keys(KINDS))[index % KIND_COUNT];
      const random = seeded(seed, "fault", index);
      const [choose, harm] = KINDS[kind];
      const victim = await choose(cluster, random);
      await busy.get(victim);
      if (errors.length > 0) throw errors[0];
      log(`fault ${index + 1}: ${kind} ${victim.name ?? ""}`);
      counts[kind] = (counts[kind] ?? 0) + 1;
      busy.set(
        victim,
        harm(victim, random).catch((error) => errors.push(error)),
      );
    },
    async allOver() {
      await Promise.all(busy.values());
      if (errors.length > 0) throw errors[0];
    },
  };
}
