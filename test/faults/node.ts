import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { spawnNode } from "../support/service.js";
import { startWire } from "./wire.js";

/** A node at a lasting address. `surprises` lists each exit that the test did not ask for. */
export async function superviseNode(name: string, settings) {
  let current: Awaited<ReturnType<typeof spawnNode>>;
  let finished = false;
  const surprises = [];
  const wire = await startWire(() => Number(new URL(current.url).port));

  async function start() {
    while (!finished) {
      try {
        const started = await spawnNode(settings);
        started.child.once("close", (status, signal) => {
          if (status === 0 || signal === "SIGKILL") return;
          surprises.push(`${name} ended with ${status ?? signal}:\n${started.output.slice(-30).join("\n")}`);
        });
        current = started;
        if (finished) await started.stop("SIGKILL");
        return;
      } catch (error) {
        // `serve` exits if it has no store at its start, and leaves the next try to its supervisor.
        if (!/cannot open the store|ECONNRESET|EPIPE|[Cc]onnection/.test(error.message)) throw error;
        await sleep(1000);
      }
    }
  }

  onTestFinished(async () => {
    finished = true;
    wire.stop();
    await current?.stop("SIGKILL");
  });
  await start();
  return {
    name,
    url: `http://127.0.0.1:${wire.port}`,
    wire,
    surprises,
    start,
    stop: (signal) => current.stop(signal),
    signal: (signal) => current.child.kill(signal),
    readiness: () => current.get("/readyz"),
    lastProblems: () =>
      current.output
        .filter((line) => !/^{"level":30|"msg":"run failed"/.test(line))
        .slice(-10)
        .map((line) => line.slice(0, 200)),
  };
}
