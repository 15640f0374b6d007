// The connection that a gated call has to itself, from BEGIN to the end.
import { GATE_SQL, IMAGE_SQLSTATE } from "../../model/gate.js";
import { type Connection, type Database, isInTransaction, send, takeTurn } from "../pg/routing.js";
import type { Isolation } from "./options.js";
import { FIRST_SAVEPOINT } from "./savepoints.js";

type Result = { rows: unknown[][] };

export class GatedConnection {
  /** The message of each image's notice. */
  images: string[] = [];
  /** What broke the connection. */
  lost: unknown;
  private began = false;
  private readonly onError = (error: unknown): void => {
    this.lost ??= error;
  };

  private constructor(
    readonly database: Database,
    readonly client: Connection,
    private readonly endTurn: () => void,
  ) {
    client.on("error", this.onError);
    // An application may log its notices, and these hold rows.
    const { emit } = client;
    client.emit = (event, ...params) => {
      if (event !== "notice" || params[0]?.code !== IMAGE_SQLSTATE) return emit.call(client, event, ...params);
      this.images.push(params[0].message);
      return true;
    };
    this.restore = () => {
      client.emit = emit;
      // A lost connection reports that more than once, and an error that nobody hears ends the process.
      if (!this.lost) client.off("error", this.onError);
    };
  }

  private readonly restore: () => void;

  static async take(database: Database): Promise<GatedConnection> {
    const client = await database.connect();
    return new GatedConnection(database, client, await takeTurn(client));
  }

  get inTransaction(): boolean {
    return isInTransaction(this.client);
  }

  /** Gives the first value of the last statement that has any rows. */
  async execute(text: string, values?: unknown[]): Promise<unknown> {
    const config = { text, rowMode: "array" };
    const results = [await send(this.client, { config, values })].flat() as Result[];
    return results.findLast(({ rows }) => rows.length > 0)?.rows[0]?.[0];
  }

  /** False where the application has a transaction open, whose commit the gate could not own. */
  async begin(isolation: Isolation | undefined): Promise<boolean> {
    // Queries that were sent before this call's turn came may still be under way.
    if (!this.began && this.database.client) await this.execute("");
    if (!this.began && this.inTransaction) return false;
    const again = this.began ? "ROLLBACK; " : "";
    this.began = true;
    this.images = [];
    const level = isolation ? ` ISOLATION LEVEL ${isolation}` : "";
    await this.execute(`${again}BEGIN${level}; ${GATE_SQL.open}; ${FIRST_SAVEPOINT}`);
    return true;
  }

  async commit(count: number): Promise<void> {
    await this.execute(GATE_SQL.commit(count));
    this.began = false;
  }

  async rollBack(): Promise<void> {
    if (this.began && !this.lost) await this.execute("ROLLBACK").catch((error) => this.cut(error));
    this.began = false;
  }

  /** Closing the socket is the one way to roll back that needs no answer. */
  cut(cause: unknown): void {
    this.lost ??= cause;
    this.client.connection.stream.destroy();
  }

  giveBack(): void {
    this.restore();
    this.endTurn();
    this.database.release?.(this.client, this.lost);
  }
}
