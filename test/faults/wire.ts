import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP relay on loopback whose connections can be reset, whatever they are in the middle of. */
export async function startWire(targetPort: () => number) {
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port: targetPort(), noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => to.destroy());
      from.on("close", () => sockets.delete(from) && to.end().resume());
      from.pipe(to);
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const cut = () => {
    for (const socket of sockets) socket.connecting ? socket.destroy() : socket.resetAndDestroy();
  };
  return {
    port: server.address().port,
    cut,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
