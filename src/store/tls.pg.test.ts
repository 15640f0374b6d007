// Each URL is given to psql and to Writewatch, on a server whose certificate is from a private authority.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { captureNode, newCall, storedChanges } from "../../test/support/capture.js";
import { folderWith, writewatch } from "../../test/support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { startPostgres } from "../../test/support/postgres-server.js";
import { checkSource } from "../capture/check-source.js";
import { SourceSettings } from "../capture/settings.js";
import { connectPostgres } from "./db.js";
import { openStore } from "./open.js";

const exec = promisify(execFile);
const ENCRYPTED = "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const HBA = `hostssl all secure 127.0.0.1/32 trust
hostnossl all plain 127.0.0.1/32 trust
hostssl all certified 127.0.0.1/32 cert
host all postgres 127.0.0.1/32 trust
`;

const postgres = await needPostgres("TLS");

describe.skipIf(!postgres)("sslmode", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  const dir = folderWith();
  const urlOf = (user, query, host = "127.0.0.1") =>
    `postgres://${user}@${host}:${new URL(server.url).port}/postgres?${query.replaceAll("DIR", dir)}`;

  beforeAll(async () => {
    const issue = (name, subject, ...more) => {
      const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
      return exec("openssl", ["req", "-x509", ...key, "-out", `${name}.crt`, "-subj", subject, ...more], { cwd: dir });
    };
    const signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"];
    await issue("ca", "/CN=Private CA");
    await issue("other", "/CN=Another CA");
    await issue("server", "/CN=db", ...signed, "-addext", "subjectAltName=DNS:localhost");
    await issue("client", "/CN=certified", ...signed);
    const files = Object.fromEntries(
      ["ca.crt", "server.crt", "server.key"].map((name) => [name, readFileSync(join(dir, name))]),
    );
    server = await startPostgres({ ssl: "on", ssl_ca_file: "ca.crt" }, { files: { ...files, "pg_hba.conf": HBA } });
    await sqlOnce(server.url, "CREATE USER secure SUPERUSER; CREATE USER plain; CREATE USER certified");
  });
  afterAll(() => server?.remove());

  async function outcomes(url, env = {}) {
    for (const [name, value] of Object.entries({ HOME: dir, ...env })) vi.stubEnv(name, value);
    const database = connectPostgres(url, 1);
    const ours = await database.query(ENCRYPTED).then(
      ([{ ssl }]) => ssl,
      () => "refused",
    );
    await database.close();
    const psql = await exec(join(server.bin, "psql"), ["-XAtwc", ENCRYPTED, url]).then(
      ({ stdout }) => stdout.trim(),
      () => "refused",
    );
    vi.unstubAllEnvs();
    return { ours, psql };
  }

  test("means what it means to psql, for each root certificate and each kind of pg_hba.conf line", async () => {
    const seen = new Set();
    for (const mode of ["", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"]) {
      for (const root of ["", "ca", "other", "missing"]) {
        for (const [user, host] of [["postgres"], ["secure"], ["plain"], ["postgres", "localhost"]]) {
          const query = [mode && `sslmode=${mode}`, root && `sslrootcert=DIR/${root}.crt`].filter(Boolean).join("&");
          const url = urlOf(user, query, host);
          const { ours, psql } = await outcomes(url);
          expect(ours, url).toBe(psql);
          seen.add(ours);
        }
      }
    }
    expect([...seen].sort()).toEqual(["false", "refused", "true"]);
  });

  test("takes the environment, a client's certificate, and a server with no TLS as psql does", async () => {
    const both = (outcome) => ({ ours: outcome, psql: outcome });
    const other = { PGSSLMODE: "require", PGSSLROOTCERT: join(dir, "other.crt") };
    expect(await outcomes(urlOf("secure", ""), { PGSSLMODE: "require" })).toEqual(both("true"));
    expect(await outcomes(urlOf("secure", ""), other)).toEqual(both("refused"));
    expect(await outcomes(urlOf("postgres", "sslmode=disable"), other)).toEqual(both("false"));
    expect(await outcomes(urlOf("postgres", "sslmode=requier"))).toEqual(both("refused"));
    const certified = urlOf("certified", "sslmode=require&sslcert=DIR/client.crt&sslkey=DIR/client.key");
    expect(await outcomes(certified)).toEqual(both("true"));
    expect(await outcomes(`${postgres}?sslmode=prefer`)).toEqual(both("false"));
    expect(await outcomes(`${postgres}?sslmode=require`)).toEqual(both("refused"));
  });

  test.each(["require", "allow"])("%s serves the store, set-up, replication and doctor", async (mode) => {
    const secure = async () => `${(await freshDatabase(server.url)).replace("postgres@", "secure@")}?sslmode=${mode}`;
    const [url, storeUrl] = [await secure(), await secure()];
    const [database, store] = [connectPostgres(url), await openStore({ storeUrl, dataDir: "" })];
    onTestFinished(() => Promise.all([database.close(), store.close()]).then(() => {}));
    await database.script("CREATE TABLE t (id int PRIMARY KEY)");
    expect(await writewatch(["setup", "--apply", "--database-url", url])).toMatchObject({ status: 0 });
    const sources = await captureNode(store, [{ name: "main", url }]);
    await database.script(`${newCall().mark} INSERT INTO t VALUES (1)`);
    expect(await sources.fence("main", 60_000)).toBe(true);
    expect(await storedChanges(store)).toHaveLength(1);
    for await (const check of checkSource(SourceSettings.parse({ name: "main", url }), true))
      expect(check).toMatchObject({ status: "ok" });
  });
});
