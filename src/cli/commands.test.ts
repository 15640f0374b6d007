import { join } from "node:path";
import { expect, test } from "vitest";
import { testReceiver } from "../../test/support/alerts.js";
import { folderWith, writewatch } from "../../test/support/cli.js";

test("a bad setting stops start-up with status 2", async () => {
  const result = await writewatch([
    "serve",
    "--config",
    join(folderWith({ "settings.yaml": "logLevel: loud" }), "settings.yaml"),
  ]);
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining("settings.yaml:1:11: logLevel") });
});

test("`alerts test` sends a sample to each receiver, and says which did not take it", async () => {
  const [good, bad] = [await testReceiver(), await testReceiver(() => 403)];
  const receivers = [{ name: "chat", type: "slack", url: bad.url }];
  const cwd = folderWith({ "writewatch.yaml": JSON.stringify({ alerts: { receivers } }) });
  expect(await writewatch(["alerts", "test", "--webhook-url", good.url], { cwd })).toMatchObject({
    status: 1,
    stdout: "chat (slack): failed: HTTP 403\nwebhook (webhook): delivered\n",
  });
  expect(good.accepted[0].data.summary).toContain("This is a test");
  expect(await writewatch(["alerts", "test", "chta"], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("There are: chat"),
  });
});
