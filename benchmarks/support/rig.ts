// A whole installation: a watched server, the store's server, and nodes with the default settings.

import { folderWith } from "../../test/support/cli.js";
import { spell, sum } from "./estimate.js";
import { scaled } from "./figure.js";
import { type Node, startNode } from "./node.js";
import { cpuMs } from "./processes.js";
import { type Server, startServer } from "./server.js";
import { untilRead, withCaptureHeld } from "./slot.js";
import { until } from "./time.js";

const SENDERS = 4;
/** Node compiles the pipeline during its first few thousand runs, at over twice the CPU a run. */
const WARM_UP_RUNS = 2500;
const SIZING_RUNS = 1000;

/** Some runs, ready to send. */
export interface Parcel {
  /** By run id, the verdict that each must get. */
  verdicts: Map<string, string>;
  /** An OTLP request with all their spans. */
  spans: Uint8Array;
}

/** A database that is set up for capture. */
export interface Watched {
  server: Server;
  source: object;
  /** The folder of rule files. */
  rules: string;
}

export interface Workload extends Watched {
  /** Commits the writes of some new runs, and gives their spans. */
  commit(runs: number): Promise<Parcel[]>;
}

export type CpuMs = Record<"nodes" | "store" | "watched", number>;

/** What it took to bring a backlog to stored verdicts. */
export interface Drained {
  runs: number;
  seconds: number;
  cpuMs: CpuMs;
}

export const rateOf = ({ runs, seconds }: Drained): number => runs / seconds;

export class Rig<Own extends Watched = Workload> {
  readonly nodes: Node[] = [];
  /** Every backlog so far. */
  readonly drained: Drained[] = [];
  readonly dataDir = folderWith();

  private constructor(
    readonly watched: Own,
    readonly store: Server,
    private readonly settings: object,
  ) {}

  static async start<Own extends Watched>(
    starting: Promise<Own>,
    { nodes = 1, settings = {} } = {},
  ): Promise<Rig<Own>> {
    const rig = new Rig(...(await Promise.all([starting, startServer("replica")])), settings);
    while (rig.nodes.length < nodes) await rig.addNode();
    return rig;
  }

  get node(): Node {
    return this.nodes[0] as Node;
  }

  /** Stops the first node, and starts another in its place. */
  async replaceNode(): Promise<void> {
    await this.nodes.shift()?.stop();
    await this.addNode();
  }

  private async addNode(): Promise<void> {
    const { store, watched, dataDir, settings } = this;
    const { source, rules } = watched;
    this.nodes.push(await startNode({ storeUrl: store.url, sources: [source], dataDir, rules, ...settings }));
    await untilRead(watched.server);
  }

  /** Builds a backlog while capture is held, and times the nodes from its release to the last verdict. */
  async drain(this: Rig<Workload>, runs: number): Promise<Drained> {
    return this.judge(await withCaptureHeld(this.watched.server, () => this.watched.commit(runs)));
  }

  /** Warms the nodes up, and gives the size of a backlog that takes them this long. */
  async runsFor(this: Rig<Workload>, seconds: number, scale: number): Promise<number> {
    await this.drain(scaled(WARM_UP_RUNS, scale));
    return scaled(seconds * rateOf(await this.drain(scaled(SIZING_RUNS, scale))), scale);
  }

  /** Sends spans, from several senders at once and to all nodes in turn, and times them to the last verdict. */
  async judge(parcels: Parcel[]): Promise<Drained> {
    const [startMs, before] = [performance.now(), this.cpuMs()];
    const runs = sum(parcels.map(({ verdicts }) => verdicts.size));
    const lastEntry = (await this.lastEntry()) + runs;
    const waiting = [...parcels];
    const send = async (sender: number): Promise<void> => {
      const node = this.nodes[sender % this.nodes.length] as Node;
      for (let parcel = waiting.shift(); parcel; parcel = waiting.shift()) await node.sendSpans(parcel.spans);
    };
    await Promise.all(Array.from({ length: SENDERS }, (_, sender) => send(sender)));
    // Each verdict is an audit entry. Asking for the last costs the store next to nothing, and reading runs does not.
    await until("verdicts", async () => (await this.lastEntry()) >= lastEntry, 10);
    const { atMs, after } = await this.untilJudged(parcels);
    const used = (part: keyof CpuMs): number => after[part] - before[part];
    const cpu = { nodes: used("nodes"), store: used("store"), watched: used("watched") };
    const drained = { runs, seconds: (atMs - startMs) / 1000, cpuMs: cpu };
    this.drained.push(drained);
    return drained;
  }

  /**
   * Waits for every run's verdict, and throws at one that is wrong: a figure for those would be worth nothing.
   * Gives the clocks as they stood before the query that found the last one.
   */
  async untilJudged(parcels: Parcel[]): Promise<{ atMs: number; after: CpuMs }> {
    const open = new Map(parcels.flatMap(({ verdicts }) => [...verdicts]));
    let clocks: { atMs: number; after: CpuMs } | undefined;
    await until("verdicts", async () => {
      clocks = { atMs: performance.now(), after: this.cpuMs() };
      const judged = await this.store.db.query<{ id: string; verdict: string }>(
        "SELECT id, verdict FROM runs WHERE scope = 'production' AND id = ANY ($1) AND verdict <> 'pending'",
        [[...open.keys()]],
      );
      for (const { id, verdict } of judged) {
        if (verdict !== open.get(id)) {
          const { findings, reasons } = await this.node.get<{ findings: unknown; reasons: unknown }>(`runs/${id}`);
          throw new Error(
            `run ${id} must ${open.get(id)}, and is ${verdict}: ${JSON.stringify({ findings, reasons })}`,
          );
        }
        open.delete(id);
      }
      return open.size === 0;
    });
    return clocks as NonNullable<typeof clocks>;
  }

  untilSealed(): Promise<void> {
    const sealed = async (): Promise<boolean> =>
      (await this.node.get<{ unsealed: number }>("audit/status")).unsealed === 0;
    return until("the node to seal every entry", sealed, 200);
  }

  private async lastEntry(): Promise<number> {
    const [last] = await this.store.db.query<{ id: number | null }>("SELECT max(id) AS id FROM audit_entries");
    return last?.id ?? 0;
  }

  private cpuMs(): CpuMs {
    const nodes = sum(this.nodes.map(({ pid }) => cpuMs(pid)));
    return { nodes, store: this.store.cpuMs(), watched: this.watched.server.cpuMs() };
  }
}

/** Where the CPU went in some backlogs, as a line. */
export function cpuLineOf(drained: Drained[]): string {
  const runs = sum(drained.map(({ runs }) => runs));
  const parts = (["nodes", "store", "watched"] as const).map(
    (part) => `${part} ${spell(sum(drained.map(({ cpuMs }) => cpuMs[part])) / runs)}`,
  );
  return `CPU ms a run: ${parts.join(", ")}`;
}
