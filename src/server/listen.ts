import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { localUrl } from "../lib/address.js";
import { InputError, messageOf } from "../lib/errors.js";
import type { Part } from "../lib/loop.js";

/** How long requests in progress may take once the node is stopping. */
export const DRAIN_MS = 15_000;

export async function listen(app: RequestListener, host: string, port: number): Promise<Part & { url: string }> {
  // Longer than the idle time of common proxies and exporters, so that they close a connection first.
  const server = createServer({ keepAliveTimeout: 95_000 }, app).listen(port, host);
  try {
    await once(server, "listening");
  } catch (cause) {
    throw new InputError(`cannot listen on ${host}, port ${port}: ${messageOf(cause)}`, { cause });
  }
  return {
    url: localUrl(host, (server.address() as AddressInfo).port),
    async stop() {
      const closed = once(server.close(), "close");
      const sweep = setInterval(() => server.closeIdleConnections(), 20);
      const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await closed;
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}
