// The life of a node's parts, and whether the node is ready for traffic.
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { messageOf } from "../lib/errors.js";
import type { Part } from "../lib/loop.js";
import type { Db } from "../store/db.js";

const STORE_CHECK_MS = 3000;

/** The parts that are running. They stop in the reverse of the order in which they started. */
export class Parts {
  state: "starting" | "stopping" | undefined = "starting";
  private readonly running: Part[] = [];

  add<T extends Part>(part: T): T {
    this.running.push(part);
    return part;
  }

  notReady(): string[] {
    return this.state ? [`the node is ${this.state}`] : [];
  }

  async stop(log: Logger): Promise<void> {
    this.state = "stopping";
    for (const part of this.running.splice(0).reverse()) {
      await part.stop().catch((err) => log.error({ err }, "a part did not stop cleanly"));
    }
  }
}

export function storeProblems(db: Db): Promise<string[]> {
  return Promise.race([
    db.query("SELECT 1").then(
      () => [],
      (error) => [`the store does not answer: ${messageOf(error)}`],
    ),
    sleep(STORE_CHECK_MS, [`the store did not answer within ${STORE_CHECK_MS} ms`], { ref: false }),
  ]);
}
