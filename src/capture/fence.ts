import { backoffMs } from "../lib/backoff.js";
import { Notifier } from "../lib/concurrency.js";
import type { Watermark } from "./feed.js";

const POLL = { firstMs: 5, maxMs: 250, factor: 1.5 };

interface Waiter {
  heartbeat?: Watermark;
  finish(passed: boolean): void;
}

/** Waits for capture to pass a heartbeat. All who are waiting when one is sent share it. */
export class Fence {
  readonly #waiters = new Set<Waiter>();
  readonly #notifier = new Notifier();
  #watermark: Watermark = { mark: 0n, atMs: 0 };
  #running = false;
  #stopped = false;

  constructor(
    private readonly heartbeat: () => Promise<Watermark>,
    /** The stored watermark, or undefined where this node is the one that moves it. */
    private readonly poll: () => Promise<Watermark | undefined>,
  ) {}

  wait(timeoutMs: number): Promise<boolean> {
    if (this.#stopped) return Promise.resolve(false);
    return new Promise((resolve) => {
      const waiter: Waiter = {
        finish: (passed) => {
          clearTimeout(timer);
          this.#waiters.delete(waiter);
          resolve(passed);
        },
      };
      const timer = setTimeout(waiter.finish, timeoutMs, false);
      this.#waiters.add(waiter);
      this.#notifier.notify();
      if (!this.#running) void this.#run();
    });
  }

  /** Says what the store now holds. */
  advance(watermark: Watermark): void {
    this.#watermark = watermark;
    for (const { heartbeat, finish } of this.#waiters) {
      if (heartbeat && watermark.mark >= heartbeat.mark && watermark.atMs >= heartbeat.atMs) finish(true);
    }
  }

  stop(): void {
    this.#stopped = true;
    for (const { finish } of this.#waiters) finish(false);
    this.#notifier.notify();
  }

  async #run(): Promise<void> {
    this.#running = true;
    for (let polls = 0; this.#waiters.size > 0; polls++) {
      try {
        const fresh = [...this.#waiters].filter((waiter) => !waiter.heartbeat);
        if (fresh.length > 0) {
          const heartbeat = await this.heartbeat();
          for (const waiter of fresh) waiter.heartbeat = heartbeat;
          polls = 0;
        }
        this.advance((await this.poll()) ?? this.#watermark);
      } catch {
        // The source's health reports the outage. A fence can only try again until its time is up.
        polls = Infinity;
      }
      if (this.#waiters.size > 0) await this.#notifier.wait(backoffMs(polls, POLL));
    }
    this.#running = false;
  }
}
