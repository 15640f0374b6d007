import { folderWith } from "../../test/support/cli.js";
import { BANK_RULES, startApplication, startBank } from "../support/bank.js";
import { type Figure, ratio, spread, takeTurns } from "../support/figure.js";
import { startNode, until } from "../support/rig.js";
import { startServer } from "../support/server.js";

const WARM_UP_MS = 2000;
const TURN_MS = 250;
const ROUNDS = 40;
/** Long enough for the monitor's work to fall inside the turn. */
const MONITORED_TURN_MS = 3000;
const MONITORED_ROUNDS = 3;

export const applicationSpeed: Figure = {
  name: "application-speed",
  target: { atLeast: 0.9 },
  async measure(scale) {
    const [bare, watched] = await Promise.all([startBank("replica"), startBank("logical")]);
    const [plain, marked, traced] = await Promise.all([
      startApplication("plain", bare.url),
      startApplication("marked", watched.url),
      startApplication("traced", watched.url),
    ]);
    for (const run of [plain, marked, traced]) await run(WARM_UP_MS * scale);
    const alone = await takeTurns(Math.ceil(ROUNDS * scale), {
      plain: () => plain(TURN_MS),
      marked: () => marked(TURN_MS),
      traced: () => traced(TURN_MS),
    });

    // The monitor starts from here, with no backlog.
    await watched.db.query(
      "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots",
    );
    const store = await startServer("replica");
    const sources = [{ name: "main", url: watched.url }];
    const node = await startNode({ storeUrl: store.url, sources, rules: folderWith({ "bank.yaml": BANK_RULES }) });
    const monitored = await startApplication("monitored", watched.url, node.url);
    const busy = "SELECT FROM dirty_traces UNION ALL SELECT FROM run_queue LIMIT 1";
    async function monitoredTurn(): Promise<number> {
      const rate = await monitored(MONITORED_TURN_MS * scale);
      await until("the monitor to catch up", async () => (await store.db.query(busy)).length === 0, 100);
      return rate;
    }
    await monitoredTurn();
    const beside = await takeTurns(MONITORED_ROUNDS, {
      plain: () => plain(MONITORED_TURN_MS * scale),
      monitored: monitoredTurn,
    });

    const line = (label: string, rates: number[], baseline: number[]): string =>
      `${label}: ${spread(rates)} transactions/s, which gives ${ratio(rates, baseline).toFixed(2)}`;
    return {
      value: ratio(alone.marked, alone.plain),
      details: [
        `no SDK and no capture: ${spread(alone.plain)} transactions/s`,
        line("every write marked", alone.marked, alone.plain),
        line("each transaction also a tool call with a span", alone.traced, alone.plain),
        line("each also a run, judged by a monitor on the same cores", beside.monitored, beside.plain),
      ],
    };
  },
};
