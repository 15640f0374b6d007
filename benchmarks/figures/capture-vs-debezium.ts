import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ownName } from "../../dist/capture/names.js";
import { fromMaven } from "../../test/support/java.js";
import { ROOT } from "../../test/support/tools.js";
import { cleanUp, later } from "../support/clean-up.js";
import { spell } from "../support/estimate.js";
import { compare, type Figure, lineOf, scaled, takeTurns, withNotes } from "../support/figure.js";
import { type HelpDesk, startHelpDesk } from "../support/help-desk.js";
import { cpuMs, untilIdle } from "../support/processes.js";
import { Rig } from "../support/rig.js";
import { endOfWal, slotOf, startRawReader, untilAcknowledged, withCaptureHeld } from "../support/slot.js";
import { CHANGES_PER_RUN } from "../support/ticket.js";
import { secondsOf } from "../support/time.js";

const UNIT = "changes/s";
const RUNS = 15_000;
const WARM_UPS = 4;
const ROUNDS = 6;
const DURABLE_RUNS = 3000;
const DURABLE_ROUNDS = 3;
const FOLDER = join(ROOT, "benchmarks/debezium");

/** Reads a slot's backlog, and gives its changes a second. */
type Reader = (slot: string) => Promise<number>;
/** A reader in a process that serves all rounds, so that it stays warm. It notes the CPU that each round took. */
type WarmReader = Reader & { cpuMs: number[] };

function startReader(program: string, args: string[]): WarmReader {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  later(() => child.kill("SIGKILL"));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const used: number[] = [];
  const read: Reader = async (slot) => {
    const before = cpuMs(child.pid as number);
    child.stdin.write(`${slot}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`${program} has stopped`);
    // Its compiler works on after the last change. That must not fall into another's turn, and a slow machine needs it.
    await untilIdle(child.pid as number);
    used.push(cpuMs(child.pid as number) - before);
    return Number(value);
  };
  return Object.assign(read, { cpuMs: used });
}

function ownReader({ source }: HelpDesk, changes: number): WarmReader {
  const script = join(ROOT, "benchmarks/support/read-backlog.ts");
  return startReader(process.execPath, [...process.execArgv, script, source.name, source.url, String(changes)]);
}

async function debeziumReader({ source }: HelpDesk, changes: number): Promise<WarmReader> {
  const { java, jars } = await fromMaven("debezium-3.3", join(FOLDER, "pom.xml"));
  // On a virtual machine the first touch of each page of the heap is slow, so it is made before any round.
  const heap = ["-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC"];
  const flags = [...heap, "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"];
  const args = [new URL(source.url).port, ownName(source), String(changes)];
  return startReader(java, [...flags, "-cp", jars, join(FOLDER, "Drain.java"), ...args]);
}

function rawReader({ server }: HelpDesk, changes: number, end: string): Reader {
  return async (slot) => {
    const reader = await startRawReader(server, slot, `--endpos=${end}`, "--verbose");
    const exited = once(reader, "close");
    let [startMs, said] = [Number.NaN, ""];
    reader.stderr.on("data", (text) => {
      said += text;
      startMs ||= performance.now();
    });
    if ((await exited)[0] !== 0) throw new Error(said);
    return (1000 * changes) / (performance.now() - startMs);
  };
}

/** A whole node, up to where it has committed the changes in its store and acknowledged them. No spans are sent. */
async function durableRates(runs: number): Promise<number[]> {
  const { watched } = await Rig.start(startHelpDesk());
  async function durable(): Promise<number> {
    const end = await withCaptureHeld(watched.server, () => watched.commit(runs).then(() => endOfWal(watched.server)));
    return (runs * CHANGES_PER_RUN) / (await secondsOf(() => untilAcknowledged(watched.server, end)));
  }
  await durable();
  return (await takeTurns(DURABLE_ROUNDS, { durable })).durable;
}

export const captureVsDebezium: Figure = {
  name: "capture-vs-debezium",
  target: { atLeast: 1 },
  async measure(scale) {
    const runs = scaled(RUNS, scale);
    const changes = runs * CHANGES_PER_RUN;
    const desk = await startHelpDesk();
    const { db } = desk.server;
    const backlog = await slotOf(desk.server);
    const [own, debezium] = [ownReader(desk, changes), await debeziumReader(desk, changes)];
    await desk.commit(runs);
    const raw = rawReader(desk, changes, await endOfWal(desk.server));
    await db.script("CHECKPOINT");

    let copies = 0;
    const onCopy = (read: Reader) => async (): Promise<number> => {
      const slot = `copy_${++copies}`;
      await db.query("SELECT pg_copy_logical_replication_slot($1, $2)", [backlog, slot]);
      return read(slot);
    };
    await takeTurns(WARM_UPS, { own: onCopy(own), debezium: onCopy(debezium) });
    const measured = await compare({
      unit: UNIT,
      warmUps: 0,
      rounds: ROUNDS,
      subject: [`Writewatch, on a backlog of ${spell(changes)}`, onCopy(own)],
      baseline: ["Debezium", onCopy(debezium)],
      others: [["pg_recvlogical, which parses nothing", onCopy(raw)]],
    });
    const cpuLine = (name: string, { cpuMs }: WarmReader): string =>
      lineOf(
        name,
        "µs of CPU a change",
        cpuMs.slice(WARM_UPS).map((ms) => (1000 * ms) / changes),
      );
    await cleanUp();
    return withNotes(
      measured,
      cpuLine("Writewatch's reader", own),
      cpuLine("Debezium", debezium),
      lineOf(
        "Writewatch, up to the durable commit in its store",
        UNIT,
        await durableRates(scaled(DURABLE_RUNS, scale)),
      ),
    );
  },
};
