import { type Application, MAX_CLIENTS, startApplication, startBank, startMonitor } from "../support/bank.js";
import { compare, type Figure, lineOf, scaled, takeTurns, withNotes } from "../support/figure.js";
import { endOfWal, skipBacklog, slotOf, startRawReader, untilAcknowledged, untilRead } from "../support/slot.js";

const UNIT = "transactions/s";
const TURN_MS = 200;
const WARM_UPS = 8;
const ROUNDS = 38;
const CROWDED_ROUNDS = 12;
/** Long enough for the monitor's work to fall inside the turn. */
const MONITORED_TURN_MS = 1500;
const MONITORED_ROUNDS = 3;

export const applicationSpeed: Figure = {
  name: "application-speed",
  target: { atLeast: 0.9 },
  async measure(scale) {
    const [bare, watched] = await Promise.all([startBank("replica"), startBank("logical")]);
    const [plain, unmarked, marked, traced] = await Promise.all([
      startApplication("plain", bare.url),
      startApplication("plain", watched.url),
      startApplication("marked", watched.url),
      startApplication("traced", watched.url),
    ]);
    const reader = await startRawReader(watched, await slotOf(watched));
    await untilRead(watched);
    // What the WAL sender has left to do must not fall into the baseline's turn.
    const turn = (run: Application, clients?: number) => (): Promise<number> =>
      run(TURN_MS, clients).finally(() => untilRead(watched));

    const alone = await compare({
      unit: UNIT,
      warmUps: scaled(WARM_UPS, scale),
      rounds: 2 + scaled(ROUNDS, scale),
      subject: ["every write marked, and the slot read", turn(marked)],
      baseline: ["no SDK and no capture", turn(plain)],
      others: [
        ["no SDK, with capture set up and the slot read", turn(unmarked)],
        ["each transaction also a tool call with a span", turn(traced)],
      ],
    });
    const crowd = { plain: turn(plain, MAX_CLIENTS), marked: turn(marked, MAX_CLIENTS) };
    await takeTurns(1, crowd);
    const end = await endOfWal(watched);
    const crowded = await takeTurns(2 + scaled(CROWDED_ROUNDS, scale), crowd);
    await untilAcknowledged(watched, end);
    reader.kill("SIGKILL");
    await skipBacklog(watched);

    const node = await startMonitor(watched);
    const monitored = await startApplication("monitored", watched.url, node.url);
    const sides = {
      plain: () => plain(MONITORED_TURN_MS * scale),
      monitored: () => monitored(MONITORED_TURN_MS * scale).finally(node.idle),
    };
    await sides.monitored();
    const beside = await takeTurns(MONITORED_ROUNDS, sides);

    return withNotes(
      alone,
      lineOf(`${MAX_CLIENTS} clients, no SDK and no capture`, UNIT, crowded.plain),
      lineOf(`${MAX_CLIENTS} clients, marked and read`, UNIT, crowded.marked, crowded.plain),
      lineOf("each transaction a run, judged by a monitor on the same cores", UNIT, beside.monitored, beside.plain),
    );
  },
};
