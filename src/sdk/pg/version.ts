// Marking speaks the protocol through pg's connection, which pg does not promise to keep from one major to the next.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const TESTED_MAJOR = 8;
const CLIENT_FILE = /[\\/]pg[\\/]lib[\\/]client\.js$/;

const require = createRequire(import.meta.url);
const checked = new WeakSet<object>();

/** Throws unless this is a client of pg 8, or the prototype of one. */
export function checkVersion(client: object): void {
  if (checked.has(client.constructor)) return;
  const version = versionOf(client);
  if (version && Number.parseInt(version, 10) !== TESTED_MAJOR) {
    throw new TypeError(
      `writewatch: pg ${version} has not been tested with this SDK, and marking could change what its queries return. ` +
        `Install pg ${TESTED_MAJOR}, upgrade the SDK, or run watch.markerSql() in each transaction.`,
    );
  }
  if (!("getStartupConf" in client && "Query" in client.constructor)) {
    throw new TypeError("writewatch: expected a Pool or Client of pg 8. The native bindings cannot be marked.");
  }
  checked.add(client.constructor);
}

/** pg exports no version, so this finds the file that its class came from. A bundle has none. */
function versionOf(client: object): string | undefined {
  for (const [file, module] of Object.entries(require.cache ?? {})) {
    const prototype = CLIENT_FILE.test(file) && module?.exports?.prototype;
    if (prototype && (prototype === client || Object.prototype.isPrototypeOf.call(prototype, client))) {
      return require(join(dirname(file), "../package.json")).version;
    }
  }
  return undefined;
}
