// The packages that only one option needs, which `writewatch-sdk` leaves to the application to install.
import { createRequire } from "node:module";

const PEER_OF = { kafka: "kafkajs", startOpenTelemetry: "@opentelemetry/sdk-node" };

const require = createRequire(import.meta.url);

/** Throws at start-up, so that a missing package does not show only as spans that never arrive. */
export function requirePeer<Module>(option: keyof typeof PEER_OF): Module {
  const name = PEER_OF[option];
  try {
    require.resolve(name);
  } catch (cause) {
    throw new Error(`writewatch: the option "${option}" needs ${name}. Run: npm install ${name}`, { cause });
  }
  return require(name);
}
