import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject, sign, verify } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, messageOf } from "../lib/errors.js";
import { readText } from "../lib/files.js";
import type { AuditSettings } from "./settings.js";

const KEY_FILE = "audit-key.pem";
const PREFIX = "ed25519:";

export interface SigningKey {
  publicKey: string;
  sign(text: string): string;
}

export interface KeySettings {
  dataDir: string;
  audit: AuditSettings;
}

/** The key of the settings, else that of the data folder. */
export function findKey({ dataDir, audit }: KeySettings): SigningKey | undefined {
  if (audit.key) return parseKey(audit.key, "audit.key");
  const path = join(dataDir, KEY_FILE);
  return existsSync(path) ? parseKey(readText(path), path) : undefined;
}

/** For commands. A key of their own making would sign batches that no node trusts. */
export function requireKey(settings: KeySettings): SigningKey {
  const key = findKey(settings);
  if (key) return key;
  throw new InputError(`no signing key: set audit.key, or give the data folder that holds the monitor's ${KEY_FILE}`);
}

export function findOrCreateKey(settings: KeySettings): SigningKey {
  const found = findKey(settings);
  if (found) return found;
  const path = join(settings.dataDir, KEY_FILE);
  const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  try {
    mkdirSync(settings.dataDir, { recursive: true });
    writeFileSync(path, pem, { flag: "wx", mode: 0o600, flush: true });
  } catch (cause) {
    // Nodes that share a folder may race to make it.
    if (!existsSync(path)) throw new InputError(`cannot write ${path}: ${messageOf(cause)}. Set audit.key`, { cause });
  }
  return requireKey(settings);
}

/** Never a key from the store: whoever could alter the trail could put one there. */
export function trustedKeys(settings: KeySettings): Set<string> {
  const own = findKey(settings);
  return new Set([...(own ? [own.publicKey] : []), ...settings.audit.trustedKeys]);
}

export function signedBy(publicKey: string, text: string, signature: string): boolean {
  try {
    const key = { kty: "OKP", crv: "Ed25519", x: publicKey.slice(PREFIX.length) };
    return verify(null, Buffer.from(text), { key, format: "jwk" }, Buffer.from(signature, "base64url"));
  } catch {
    return false;
  }
}

function parseKey(pem: string, origin: string): SigningKey {
  const hint = `${origin}: expected an Ed25519 private key in PEM, as from "openssl genpkey -algorithm ed25519"`;
  let key: KeyObject;
  try {
    key = createPrivateKey(pem);
  } catch (cause) {
    throw new InputError(hint, { cause });
  }
  if (key.asymmetricKeyType !== "ed25519") throw new InputError(hint);
  return {
    publicKey: PREFIX + createPublicKey(key).export({ format: "jwk" }).x,
    sign: (text) => sign(null, Buffer.from(text), key).toString("base64url"),
  };
}
