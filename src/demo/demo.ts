// Runs the example shop's agent against a real monitor, all in this process.
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { plural } from "../engine/judge/wording.js";
import { apiClient } from "../lib/api-client.js";
import { InputError } from "../lib/errors.js";
import type { Judgement } from "../model/verdict.js";
import { checkSettings } from "../node/load-settings.js";
import { startNode } from "../node/start.js";
import { DEMO_RULES } from "../packs/pack.js";
import { createWritewatch } from "../sdk/index.js";
import type { Db } from "../store/db.js";
import { openInMemory } from "../store/embedded.js";
import { SCRIPTS } from "./agent.js";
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
  let shop: Db | undefined;
  try {
    shop = await openInMemory();
    await shop.script(SHOP_SQL);
    await monitor.sources.attach("shop", shop, { canary: false });
    const verdicts = await handleTickets(shop, monitor.url, print);
    const silent = verdicts.filter(({ verdict }) => verdict.silent).length;
    print(`${plural(verdicts.length, "run")}, ${plural(silent, "silent wrong write")}.`);
    if (!explored) return;
    print(`\nConsole: ${monitor.url}\nAPI:     ${monitor.url}/api/v1/runs\nRules:   ${DEMO_RULES}\nCtrl-C stops it.`);
    await explored();
  } finally {
    await monitor.stop();
    await shop?.close();
  }
}

async function handleTickets(shop: Db, url: string, print: Print): Promise<Judgement[]> {
  const watch = createWritewatch({ agent: "support", version: "1.0.0", url });
  const tools = shopTools(shop, watch);
  const judgements: Judgement[] = [];
  try {
    for (const [ticket_id, script] of SCRIPTS) {
      const id = `ticket-${ticket_id}`;
      const asides: string[] = [];
      const request = await watch.run({ id }, async (run) => {
        const ticket = await tools.getTicket({ ticket_id });
        const order = await tools.getOrder({ order_id: ticket.order_id });
        run.reply(await script({ tools, run, ticket_id, order, say: (text) => asides.push(text) }));
        return ticket.request;
      });
      const judgement = await finalJudgement(url, id);
      print(runReport(judgement, request, asides));
      judgements.push(judgement);
    }
  } finally {
    await watch.shutdown();
  }
  return judgements;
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
