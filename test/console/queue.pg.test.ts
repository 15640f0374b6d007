import { describe, expect, test } from "vitest";
import { consoleRig } from "../support/console.js";

const rig = await consoleRig("the review queue");

describe.skipIf(!rig)("the review queue, in Chromium", () => {
  test("a run that is revised stays one row of the queue", async () => {
    await rig.play([
      { id: "once-1", agent: "once" },
      { id: "once-2", agent: "once" },
    ]);
    await rig.play([{ id: "once-1", agent: "once" }]);
    expect(await rig.get("/api/v1/runs/once-1")).toMatchObject({ verdict: "fail", revision: 2, callCount: 2 });
    const page = await rig.open("/runs?agent=once");
    await expect.poll(() => page.locator("tbody tr").count()).toBe(2);
  });
});
