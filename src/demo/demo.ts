// Runs the example shop's agent against a real monitor, all in this process.
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Pool } from "pg";
import { plural } from "../engine/judge/wording.js";
import { apiClient } from "../lib/api-client.js";
import { InputError, messageOf } from "../lib/errors.js";
import type { Judgement } from "../model/verdict.js";
import { checkSettings } from "../node/load-settings.js";
import { startNode } from "../node/start.js";
import { DEMO_RULES } from "../packs/pack.js";
import { type Approval, createWritewatch, type Writewatch } from "../sdk/index.js";
import { type Script, WITH_NO_RULE, WITH_RULES, WITH_THE_GATE } from "./agent.js";
import { type EmbeddedShop, openShop } from "./embedded-shop.js";
import { runReport } from "./report.js";
import { SHOP_SQL, shopTools } from "./shop.js";

const VERDICT_TIMEOUT_MS = 120_000;

type Print = (text: string) => void;

export interface DemoOptions {
  port: string;
  dataDir?: string;
  webhookUrl?: string;
}

/** Plays the demo, and keeps the monitor up until `explored` resolves. */
export async function runDemo(options: DemoOptions, print: Print, explored?: () => Promise<void>): Promise<void> {
  if (options.dataDir && existsSync(options.dataDir) && readdirSync(options.dataDir).length > 0) {
    throw new InputError(`--data-dir: ${options.dataDir} is not empty, and the demo starts from nothing`);
  }
  const dataDir = options.dataDir ?? mkdtempSync(join(tmpdir(), "writewatch-demo-"));
  if (!options.dataDir) process.once("exit", () => rmSync(dataDir, { recursive: true, force: true }));
  // The user's own settings file and variables are left out, so the demo cannot reach a real store or pager.
  const settings = checkSettings({ ...options, dataDir, rules: DEMO_RULES, logLevel: "error" });

  print("Starting the monitor and a made-up shop, each on an embedded Postgres...\n");
  const monitor = await startNode(settings);
  const watch = createWritewatch({ agent: "support", version: "1.0.0", url: monitor.url });
  let shop: EmbeddedShop | undefined;
  try {
    shop = await openShop();
    await shop.db.script(SHOP_SQL);
    await monitor.sources.attach("shop", shop.db, { canary: false, gate: true });
    const office: Office = { watch, pool: watch.pg(shop.pool), url: monitor.url, print, waiting: [] };
    const verdicts = await handleTickets(office, WITH_RULES, false);
    const silent = verdicts.filter(({ verdict }) => verdict.silent).length;
    print(`${plural(verdicts.length, "run")}, ${plural(silent, "silent wrong write")}.`);
    print("\nNext, a tool that nobody has written a rule for.\n");
    await handleTickets(office, WITH_NO_RULE, false);
    print("Last, the same rules with the gate on, which judges each call before it commits.\n");
    await handleTickets(office, WITH_THE_GATE, true);
    if (!explored) return;
    print(`Console: ${monitor.url}\nAPI:     ${monitor.url}/api/v1/runs\nRules:   ${DEMO_RULES}`);
    print("Approve or decline the refund in the console, and the agent goes on. Ctrl-C stops it.\n");
    for (const waiting of office.waiting) void goOn(office, waiting);
    await explored();
  } finally {
    await watch.shutdown();
    await monitor.stop();
    await shop?.pool.end();
    await shop?.db.close();
  }
}

interface Office {
  watch: Writewatch;
  pool: Pool;
  url: string;
  print: Print;
  waiting: { approval: Approval; again(): Promise<string> }[];
}

async function handleTickets(office: Office, scripts: Map<number, Script>, gate: boolean): Promise<Judgement[]> {
  const { watch, pool, url, print } = office;
  const tools = shopTools(pool, watch, gate);
  const judgements: Judgement[] = [];
  for (const [ticket_id, script] of scripts) {
    const id = `ticket-${ticket_id}`;
    const asides: string[] = [];
    let request = "";
    const handle = (): Promise<string> =>
      watch.run({ id }, async (run) => {
        const ticket = await tools.getTicket({ ticket_id });
        const order = await tools.getOrder({ order_id: ticket.order_id });
        const comeBack = (approval: Approval): void => void office.waiting.push({ approval, again: handle });
        request = ticket.request;
        return script({ tools, run, ticket_id, order, say: (text) => asides.push(text), comeBack });
      });
    await handle();
    const judgement = await finalJudgement(url, id);
    print(runReport(judgement, request, asides));
    judgements.push(judgement);
  }
  return judgements;
}

async function goOn({ watch, print }: Office, { approval, again }: Office["waiting"][number]): Promise<void> {
  // The wait fails when the demo is stopped.
  const answer = await watch.waitForApproval(approval).catch(() => undefined);
  if (answer && answer.state !== "expired") print(`It was ${answer.state}. ${await again().catch(messageOf)}`);
}

async function finalJudgement(url: string, id: string): Promise<Judgement> {
  const api = apiClient(url, "");
  for (const deadline = Date.now() + VERDICT_TIMEOUT_MS; Date.now() < deadline; await sleep(50)) {
    // Until there is a verdict, the answer is a 404.
    const judgement = await api.get<Judgement>(`/api/v1/runs/${id}/evidence`).catch(() => undefined);
    if (judgement && judgement.evidence.run.ending !== "open") return judgement;
  }
  throw new Error(`run ${id} got no verdict in ${VERDICT_TIMEOUT_MS / 1000} seconds`);
}
