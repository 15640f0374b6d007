import { Bell } from "./bell.js";
import type { Watermark } from "./feed.js";

const FIRST_POLL_MS = 5;
const MAX_POLL_MS = 250;

interface Waiter {
  heartbeat?: Watermark;
  finish(passed: boolean): void;
}

/** Waits for capture to pass a heartbeat. All who are waiting when one is sent share it. */
export class Fence {
  readonly #waiters = new Set<Waiter>();
  readonly #bell = new Bell();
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
      this.#bell.ring();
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
    this.#bell.ring();
  }

  async #run(): Promise<void> {
    this.#running = true;
    for (let restMs = FIRST_POLL_MS; this.#waiters.size > 0; restMs = Math.min(restMs * 1.5, MAX_POLL_MS)) {
      try {
        const fresh = [...this.#waiters].filter((waiter) => !waiter.heartbeat);
        if (fresh.length > 0) {
          const heartbeat = await this.heartbeat();
          for (const waiter of fresh) waiter.heartbeat = heartbeat;
          restMs = FIRST_POLL_MS;
        }
        this.advance((await this.poll()) ?? this.#watermark);
      } catch {
        // The source's health reports the outage. A fence can only try again until its time is up.
        restMs = MAX_POLL_MS;
      }
      if (this.#waiters.size > 0) await this.#bell.wait(restMs);
    }
    this.#running = false;
  }
}
