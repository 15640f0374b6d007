// Inside the gate's one transaction, makes a tool's statements behave as they would by themselves: its own
// transactions are savepoints, and a statement outside of one can fail without spoiling the rest.
import type { Control } from "./control.js";

const STATEMENT = "writewatch_statement";
/** The gate's transaction starts with it, which spares the first statement a round trip. */
export const FIRST_SAVEPOINT = `SAVEPOINT ${STATEMENT}`;

interface Inner {
  savepoint: string;
  readOnly: boolean;
  failed: boolean;
  /** Another of the tool's connections has written since it began. */
  overlapped: boolean;
}

export class Savepoints {
  /** Rolling one of the tool's transactions back has also undone work that the tool takes for committed. */
  tangled = false;
  /** By the connection that the tool believes it has. */
  private readonly open = new Map<object, Inner>();
  private count = 0;
  /** What the newest savepoint is: that of a statement still to come, that of one that is over, or neither. */
  private top: "unused" | "spent" | "other" = "unused";

  constructor(private readonly execute: (sql: string) => Promise<unknown>) {}

  async statement<T>(user: object, mayWrite: boolean, send: () => Promise<T>): Promise<T> {
    const own = this.open.get(user);
    if (mayWrite) for (const inner of this.open.values()) inner.overlapped ||= inner !== own;
    if (own) {
      this.top = "other";
      own.failed = true;
      const result = await send();
      own.failed = false;
      return result;
    }
    if (this.top !== "unused")
      await this.execute(`${this.top === "spent" ? `RELEASE ${STATEMENT}; ` : ""}${FIRST_SAVEPOINT}`);
    this.top = "spent";
    try {
      return await send();
    } catch (error) {
      // Where the connection is lost, the statement's error says more than this one's.
      await this.execute(`ROLLBACK TO ${STATEMENT}`).catch(() => {});
      throw error;
    }
  }

  /** Gives the command that Postgres would have named in its answer. */
  async control(user: object, { action, readOnly, chain }: Control): Promise<string> {
    if (action === "commit" || action === "rollback") {
      const command = await this.end(user, action);
      if (chain) await this.begin(user);
      return command;
    }
    if (action === "begin") await this.begin(user);
    const own = this.open.get(user);
    if (own && readOnly) {
      await this.execute("SET TRANSACTION READ ONLY");
      own.readOnly = true;
    }
    return action.toUpperCase();
  }

  /** The gate's transaction has begun afresh, before any of the tool's statements. */
  async restart(): Promise<void> {
    const earlier = [...this.open];
    this.open.clear();
    this.top = "unused";
    for (const [user, { readOnly }] of earlier) await this.control(user, { action: "begin", readOnly, chain: false });
  }

  /** What the tool left open would never have been committed. */
  async abandon(): Promise<void> {
    for (const user of [...this.open.keys()].reverse()) await this.end(user, "rollback");
  }

  private async begin(user: object): Promise<void> {
    if (this.open.has(user)) return;
    const savepoint = `writewatch_${++this.count}`;
    this.top = "other";
    await this.execute(`SAVEPOINT ${savepoint}`);
    this.open.set(user, { savepoint, readOnly: false, failed: false, overlapped: false });
  }

  private async end(user: object, action: "commit" | "rollback"): Promise<string> {
    const own = this.open.get(user);
    if (!own) return action.toUpperCase();
    const later = [...this.open.values()].slice([...this.open.keys()].indexOf(user) + 1);
    this.open.delete(user);
    this.top = "other";
    const commits = action === "commit" && !own.failed;
    if (commits && !own.readOnly) {
      // A release would take the savepoints of later transactions with it.
      if (later.length === 0) await this.execute(`RELEASE ${own.savepoint}`);
      return "COMMIT";
    }
    this.tangled ||= own.overlapped;
    const again = later.map(({ savepoint }) => `; SAVEPOINT ${savepoint}`).join("");
    await this.execute(`ROLLBACK TO ${own.savepoint}; RELEASE ${own.savepoint}${again}`);
    return commits ? "COMMIT" : "ROLLBACK";
  }
}
