/** A rest that can be cut short. A ring while nobody waits cuts short the next one. */
export class Bell {
  #rung = false;
  #end: (() => void) | undefined;

  ring(): void {
    this.#rung = true;
    this.#end?.();
  }

  async wait(ms: number): Promise<void> {
    // Even when rung it takes a turn of the event loop, which PGlite's answers do not.
    await new Promise<void>((resolve) => {
      if (this.#rung) return void setImmediate(resolve);
      const timer = setTimeout(resolve, ms);
      this.#end = () => {
        clearTimeout(timer);
        resolve();
      };
    });
    this.#rung = false;
    this.#end = undefined;
  }
}
