// The shop's database, in this process, with a real `pg` pool on it. So its tools are written as anyone's are.
import { Duplex } from "node:stream";
import { PGlite } from "@electric-sql/pglite";
import pg from "pg";
import type { Db } from "../store/db.js";
import { dbOn, PGLITE_OPTIONS } from "../store/embedded.js";

export interface EmbeddedShop {
  db: Db;
  pool: pg.Pool;
}

/** AuthenticationOk and ReadyForQuery. */
const WELCOME = Buffer.from("R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I", "latin1");
const SYNC = Buffer.from("S\0\0\0\x04", "latin1");
const [QUERY, TERMINATE, IDLE] = Buffer.from("QXI");

export async function openShop(): Promise<EmbeddedShop> {
  const lite = await PGlite.create("memory://", PGLITE_OPTIONS);
  return { db: dbOn(lite), pool: new pg.Pool({ max: 1, ssl: false, user: "shop", stream: () => new Wire(lite) }) };
}

/** Stands in for a socket. PGlite has one session, so the monitor is kept out of it while a transaction is open here. */
class Wire extends Duplex {
  private started = false;
  private unsent: Buffer[] = [];
  private letGo: (() => void) | undefined;

  constructor(private readonly lite: PGlite) {
    super();
  }

  connect(): void {
    process.nextTick(() => this.emit("connect"));
  }
  setNoDelay(): void {}
  ref(): void {}
  unref(): void {}
  override _read(): void {}

  override _write(message: Buffer, _encoding: string, done: (error?: Error) => void): void {
    this.relay(message).then(() => done(), done);
  }

  private async relay(message: Buffer): Promise<void> {
    if (!this.started || message[0] === TERMINATE) {
      this.push(this.started ? null : WELCOME);
      this.started = true;
      return;
    }
    this.unsent.push(message);
    if (message[0] !== QUERY && !message.equals(SYNC)) return;
    this.letGo ??= await new Promise(
      (taken) => void this.lite._runExclusiveTransaction(() => new Promise<void>(taken)),
    );
    const answer = Buffer.from(await this.lite.execProtocolRaw(Buffer.concat(this.unsent.splice(0))));
    if (answer.at(-1) === IDLE) {
      this.letGo?.();
      this.letGo = undefined;
    }
    this.push(answer);
  }
}
