import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { setUpSource } from "../../src/capture/setup.js";
import { dropSlots } from "../support/capture.js";
import { folderWith } from "../support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";
import { startNode } from "../support/service.js";
import { ROOT } from "../support/tools.js";

test.skipIf(!(await needPostgres("the gate's manual")))(
  "the manual's example prints what the manual says",
  async () => {
    const blocks = readFileSync(join(ROOT, "docs/gate.md"), "utf8").matchAll(/^```\w*\n(.*?)^```/gms);
    const [settings, rules, , program, output] = [...blocks].map(([, text]) => text);
    const url = new URL(await freshDatabase());
    await sqlOnce(url.href, "CREATE TABLE refunds (id serial PRIMARY KEY, order_id int, amount numeric(10, 2))");
    const source = { ...parse(settings).sources[0], url: url.href };
    await setUpSource(source);
    const node = await startNode({ sources: [source], rules: folderWith({ "shop.yaml": rules }) });
    onTestFinished(() => node.stop().then(() => dropSlots(url.href)));

    const env = {
      WRITEWATCH_URL: node.url,
      PGHOST: url.hostname,
      PGPORT: url.port,
      PGUSER: url.username,
      PGDATABASE: url.pathname.slice(1),
    };
    const flags = ["--input-type=module", "--eval", program.replace("writewatch-sdk", "writewatch/sdk")];
    const { stdout } = await promisify(execFile)(process.execPath, flags, { cwd: ROOT, env });
    expect([stdout, await sqlOnce(url.href, "TABLE refunds")]).toEqual([output, []]);
  },
);
