import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ownName } from "../../dist/capture/names.js";
import { fromMaven } from "../../test/support/java.js";
import { ROOT } from "../../test/support/tools.js";
import { type Figure, later, ratio, spread, takeTurns, whole } from "../support/figure.js";
import { type HelpDesk, startHelpDesk, USUAL_ROWS } from "../support/help-desk.js";
import { CHANGES_PER_RUN, prepareLoad } from "../support/load.js";

const RUNS = 20_000;
const WARM_UP_ROUNDS = 3;
const ROUNDS = 5;
const FOLDER = join(ROOT, "benchmarks/debezium");

/** Reads a slot's backlog, and gives the changes a second from the first batch to the last. */
type Reader = (slot: string) => Promise<number>;

/** One process serves all rounds, so that it stays warm. */
function startReader(program: string, args: string[]): Reader {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  later(() => child.kill("SIGKILL"));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return async (slot) => {
    child.stdin.write(`${slot}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`${program} has stopped`);
    return Number(value);
  };
}

function ownReader({ source }: HelpDesk, changes: number): Reader {
  const script = join(ROOT, "benchmarks/support/read-backlog.ts");
  return startReader(process.execPath, [...process.execArgv, script, source.name, source.url, String(changes)]);
}

async function debeziumReader({ source }: HelpDesk, changes: number): Promise<Reader> {
  const { java, jars } = await fromMaven("debezium-3.3", join(FOLDER, "pom.xml"));
  const flags = ["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"];
  const args = [new URL(source.url).port, ownName(source), String(changes)];
  return startReader(java, [...flags, "-cp", jars, join(FOLDER, "Drain.java"), ...args]);
}

export const captureVsDebezium: Figure = {
  name: "capture-vs-debezium",
  target: { atLeast: 1.5 },
  async measure(scale) {
    const runs = Math.ceil(RUNS * scale);
    const changes = runs * CHANGES_PER_RUN;
    const desk = await startHelpDesk();
    const [backlog] = await desk.db.query<{ slot: string }>("SELECT slot_name AS slot FROM pg_replication_slots");
    const readers = { own: ownReader(desk, changes), debezium: await debeziumReader(desk, changes) };
    for (const { writes } of await prepareLoad(runs, USUAL_ROWS)) await desk.play(writes, { durable: false });
    await desk.db.script("CHECKPOINT");

    let copies = 0;
    const onCopy = (read: Reader) => async (): Promise<number> => {
      const slot = `copy_${++copies}`;
      await desk.db.query("SELECT pg_copy_logical_replication_slot($1, $2)", [backlog?.slot, slot]);
      return read(slot);
    };
    const sides = { own: onCopy(readers.own), debezium: onCopy(readers.debezium) };
    await takeTurns(WARM_UP_ROUNDS, sides);
    const { own, debezium } = await takeTurns(ROUNDS, sides);
    return {
      value: ratio(own, debezium),
      details: [
        `Writewatch: ${spread(own)} changes/s, on a backlog of ${whole(changes)}`,
        `Debezium: ${spread(debezium)} changes/s`,
      ],
    };
  },
};
