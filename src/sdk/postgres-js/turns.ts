/** Runs work in the order given, with at most `limit` pieces unfinished. Work that need not wait starts at once. */
export class Turns {
  private readonly waiting: (() => unknown)[] = [];
  private readonly whenIdle: (() => void)[] = [];
  private running = 0;

  constructor(private readonly limit: number) {}

  /** Work that gives a promise keeps its place until that settles. It reports its own errors. */
  take(work: () => unknown): void {
    this.waiting.push(work);
    this.advance();
  }

  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.whenIdle.push(resolve);
      this.advance();
    });
  }

  private advance(): void {
    while (this.running < this.limit && this.waiting.length > 0) {
      const unfinished = this.waiting.shift()?.();
      if (!(unfinished instanceof Promise)) continue;
      this.running++;
      const done = (): void => {
        this.running--;
        this.advance();
      };
      unfinished.then(done, done);
    }
    if (this.running === 0) for (const resolve of this.whenIdle.splice(0)) resolve();
  }
}
