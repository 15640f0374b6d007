// A whole installation: the help desk's server, the store's server, and nodes started by `writewatch serve`.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { folderWith } from "../../test/support/cli.js";
import { spawnNode } from "../../test/support/service.js";
import { ROOT } from "../../test/support/tools.js";
import { later } from "./figure.js";
import { type HelpDesk, startHelpDesk, USUAL_ROWS } from "./help-desk.js";
import { type Parcel, prepareLoad } from "./load.js";
import { cpuMs } from "./processes.js";
import { type Server, startServer } from "./server.js";

const SENDERS = 4;
const PATIENCE_MS = 180_000;

export interface Node {
  url: string;
  pid: number;
  stop(): Promise<unknown>;
}

export async function startNode(settings: object): Promise<Node> {
  const { url, child, stop, output } = await spawnNode(settings);
  later(() => {
    for (const line of output.filter((line: string) => line.includes('"level":50'))) console.error(line);
  });
  later(stop);
  return { url, pid: child.pid as number, stop };
}

export async function until(what: string, holds: () => Promise<boolean> | boolean, everyMs = 20): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(everyMs);
  }
}

export async function sendSpans({ url }: Node, spans: Uint8Array): Promise<void> {
  const headers = { "content-type": "application/x-protobuf" };
  const sending = request(`${url}/v1/traces`, { method: "POST", headers }).end(spans);
  const [response] = (await once(sending, "response")) as [IncomingMessage];
  const body = await text(response);
  if (response.statusCode !== 200) throw new Error(`the node answered ${response.statusCode}: ${body}`);
}

/** What it took to bring a backlog to stored verdicts. */
export interface Drained {
  runsPerSecond: number;
  cpuMsPerRun: { nodes: number; store: number; watched: number };
}

export class Rig {
  readonly nodes: Node[] = [];
  readonly dataDir = folderWith();
  private readonly sent = { pass: 0, fail: 0 };

  private constructor(
    readonly desk: HelpDesk,
    readonly store: Server,
    private readonly rows: number,
    private readonly settings: object,
  ) {}

  static async start({ nodes = 1, rows = USUAL_ROWS, settings = {} } = {}): Promise<Rig> {
    const [desk, store] = await Promise.all([startHelpDesk(rows), startServer("replica")]);
    const rig = new Rig(desk, store, rows, settings);
    while (rig.nodes.length < nodes) await rig.addNode();
    // The journal begins with the first batch that capture reads, and lookups cannot see further back.
    await until("capture to begin", () => rig.storeHas("sources WHERE journal_since <> '{}'"));
    return rig;
  }

  async addNode(): Promise<Node> {
    const { store, desk, dataDir, settings } = this;
    const rules = join(ROOT, "benchmarks/rules");
    const node = await startNode({ storeUrl: store.url, sources: [desk.source], dataDir, rules, ...settings });
    this.nodes.push(node);
    return node;
  }

  /** New runs, which `judged` waits for from now on. */
  async prepare(runs: number, perParcel?: number): Promise<Parcel[]> {
    const parcels = await prepareLoad(runs, this.rows, perParcel);
    const wrong = parcels.flatMap(({ wrongIds }) => wrongIds).length;
    this.sent.fail += wrong;
    this.sent.pass += runs - wrong;
    return parcels;
  }

  /** Waits until every run has the verdict that it should. A figure for wrong verdicts would be worth nothing. */
  async judged(): Promise<void> {
    const { pass, fail } = this.sent;
    // Reading a sequence costs the store next to nothing, and counting runs does not.
    await until("verdicts", () => this.storeHas(`audit_entries_id_seq WHERE last_value >= ${pass + fail}`));
    await until("an empty queue", async () => !(await this.storeHas("(TABLE run_queue LIMIT 1) AS queued")));
    const counts = await this.store.db.query<{ verdict: string; count: number }>(
      "SELECT verdict, count(*) FROM runs WHERE merged_into IS NULL GROUP BY verdict",
    );
    const count = (verdict: string): number => counts.find((row) => row.verdict === verdict)?.count ?? 0;
    if (count("pass") === pass && count("fail") === fail) return;
    if (await this.storeHas("dirty_traces UNION ALL SELECT FROM run_queue")) return this.judged();
    throw new Error(`expected ${pass} passes and ${fail} fails, and found ${JSON.stringify(counts)}`);
  }

  /**
   * Builds a backlog while capture is held, then times the nodes from their first sight of it to its last verdict.
   * Spans come from several senders at once, to all nodes in turn.
   */
  async drain(runs: number): Promise<Drained> {
    const { desk, store, nodes } = this;
    // To the nodes, this is another node taking the source. They stay up, and so stay warm.
    await store.db.query("UPDATE sources SET holder = 'benchmark', leased_until = 'infinity'");
    const parcels = await this.prepare(runs);
    for (const { writes } of parcels) await desk.play(writes, { durable: false });
    await store.db.query("UPDATE sources SET leased_until = '-infinity'");
    await until("a node to take the source", () => this.storeHas("sources WHERE holder <> 'benchmark'"), 10);

    const startMs = performance.now();
    const before = this.cpuMs();
    const send = async (sender: number): Promise<void> => {
      for (let parcel = parcels.shift(); parcel; parcel = parcels.shift()) {
        await sendSpans(nodes[sender % nodes.length] as Node, parcel.spans);
      }
    };
    await Promise.all(Array.from({ length: SENDERS }, (_, sender) => send(sender)));
    await this.judged();
    const runsPerSecond = (1000 * runs) / (performance.now() - startMs);
    const after = this.cpuMs();
    const perRun = (part: keyof typeof after): number => (after[part] - before[part]) / runs;
    return {
      runsPerSecond,
      cpuMsPerRun: { nodes: perRun("nodes"), store: perRun("store"), watched: perRun("watched") },
    };
  }

  private cpuMs(): Drained["cpuMsPerRun"] {
    const nodes = this.nodes.reduce((sum, { pid }) => sum + cpuMs(pid), 0);
    return { nodes, store: this.store.cpuMs(), watched: this.desk.cpuMs() };
  }

  private async storeHas(rows: string): Promise<boolean> {
    return (await this.store.db.query(`SELECT FROM ${rows} LIMIT 1`)).length > 0;
  }
}
