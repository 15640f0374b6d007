// TLS to Postgres as libpq means it: https://www.postgresql.org/docs/current/libpq-ssl.html
// The driver takes `require` and `prefer` for `verify-full`. Its libpq mode has no `allow`, no second try and no PGSSL*.

import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import type pg from "pg";
import { InputError, messageOf } from "../lib/errors.js";

/** `no-verify` is the driver's own. */
const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"];
const PARAMETERS = ["sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslcrl", "uselibpqcompat"];

/** The ways to connect to a URL, in the order to try them. There are two for `prefer` and `allow`. */
export function waysToConnect(url: string): pg.ClientConfig[] {
  const [address = "", ...query] = url.split("?");
  const parameters = new URLSearchParams(query.join("?"));
  // The driver's own switch keeps the driver's meaning.
  if (parameters.has("ssl") && !parameters.has("sslmode")) return [{ connectionString: url }];
  const given = new Map(
    PARAMETERS.map((name) => [name, parameters.get(name) || process.env[`PG${name.toUpperCase()}`]]),
  );
  for (const name of [...PARAMETERS, "ssl"]) parameters.delete(name);
  const connectionString = parameters.size > 0 ? `${address}?${parameters}` : address;

  const system = given.get("sslrootcert") === "system";
  const direct = (parameters.get("sslnegotiation") ?? process.env.PGSSLNEGOTIATION) === "direct";
  const mode = given.get("sslmode") || (system ? "verify-full" : direct ? "require" : "prefer");
  if (!MODES.includes(mode)) throw new InputError(`sslmode: expected one of ${MODES.join(", ")}`);
  if (system && mode !== "verify-full") throw new InputError("sslrootcert=system needs sslmode=verify-full");
  const plain = { connectionString, ssl: false };
  const overSocket = /^(\/|%2f)/i.test(parameters.get("host") ?? address.replace(/^.*(@|\/\/)(?=%2f)/i, ""));
  if (mode === "disable" || overSocket) return [plain];

  const secure = { connectionString, ssl: tlsOptions(mode, given) };
  return mode === "allow" ? [plain, secure] : mode === "prefer" ? [secure, plain] : [secure];
}

function tlsOptions(mode: string, given: Map<string, string | undefined>): ConnectionOptions {
  const pathOf = (name: string, usual: string): string => given.get(name) || join(homedir(), ".postgresql", usual);
  const read = (name: string, usual: string): Buffer | undefined =>
    existsSync(pathOf(name, usual)) ? readFileSync(pathOf(name, usual)) : undefined;
  const root = given.get("sslrootcert");
  const verifies = mode.startsWith("verify-");
  const ca = root === "system" ? undefined : read("sslrootcert", "root.crt");
  if (verifies && !ca && root && root !== "system") throw new InputError(`sslrootcert: there is no file ${root}`);
  const cert = read("sslcert", "postgresql.crt");
  return {
    ca,
    crl: ca && read("sslcrl", "root.crl"),
    cert,
    key: cert && read("sslkey", "postgresql.key"),
    passphrase: given.get("sslpassword"),
    rejectUnauthorized: verifies || (ca !== undefined && mode !== "no-verify"),
    // A public authority vouches for anyone's server, so without a root certificate the name always counts.
    checkServerIdentity: mode === "verify-full" || !ca ? checkName : () => undefined,
  };
}

/** Unlike Node, libpq also finds an address in the common name, where the certificate lists no address. */
const checkName: typeof checkServerIdentity = (host, certificate) =>
  isIP(host) && certificate.subject?.CN === host && !certificate.subjectaltname?.includes("IP Address:")
    ? undefined
    : checkServerIdentity(host, certificate);

const NO_TLS = "The server does not support SSL connections";
const NOT_IN_HBA = "28000";

/** The server was reached, and would not have a connection of this kind. No statement has run. */
function isRefusal(error: unknown): boolean {
  const { code } = error as { code?: string };
  return (
    code === NOT_IN_HBA || messageOf(error) === NO_TLS || /^ERR_(SSL|TLS)_|CERT|^UNABLE_TO_|^EPROTO$/.test(code ?? "")
  );
}

/** Takes the second way where the server refuses the first. */
export async function tryWays<Way, T>([first, second]: Way[], connect: (way: Way) => Promise<T>): Promise<T> {
  try {
    return await connect(first as Way);
  } catch (error) {
    if (second === undefined || !isRefusal(error)) throw error;
    return connect(second).catch((next) => {
      throw isRefusal(next) && messageOf(error) !== NO_TLS ? error : next;
    });
  }
}
