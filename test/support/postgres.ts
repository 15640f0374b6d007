import { randomBytes } from "node:crypto";
import pg from "pg";
import { inject } from "vitest";
import { openStore } from "../../src/store/open.js";
import { need } from "./tools.js";

/** The shared server's URL, or undefined where there is none: `describe.skipIf(!(await needPostgres("x")))`. */
export function needPostgres(suite: string) {
  return need(suite, () => {
    const { url, error } = inject("postgres");
    if (!url) throw new Error(error);
    return url as string;
  });
}

export async function sqlOnce(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Makes an empty database and gives its URL. Slot names are shared by a whole server, so make them unique too. */
export async function freshDatabase(serverUrl: string = inject("postgres").url) {
  const url = new URL(serverUrl);
  url.pathname = `/t${randomBytes(6).toString("hex")}`;
  await sqlOnce(serverUrl, `CREATE DATABASE ${url.pathname.slice(1)}`);
  return url.href;
}

/** A migrated store in a database of its own. */
export async function freshStore() {
  return openStore({ storeUrl: await freshDatabase(), dataDir: "" });
}
