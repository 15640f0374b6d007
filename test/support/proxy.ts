import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/** A forward proxy that stops with the test, and reaches only this machine. `seen` has each request's method and target. */
export async function startProxy({ host = "127.0.0.1", login = undefined } = {}) {
  const seen = [];
  const tunnels = new Set();
  const refusal = ({ method, url, headers }, target) => {
    seen.push(`${method} ${url}`);
    if (login && headers["proxy-authorization"] !== `Basic ${btoa(login)}`) return 407;
    return target.hostname === "127.0.0.1" ? undefined : 403;
  };
  const server = createServer((asked, response) => {
    const status = refusal(asked, new URL(asked.url));
    if (status) return void response.writeHead(status).end();
    const { "proxy-authorization": _, ...headers } = asked.headers;
    const onward = request(asked.url, { method: asked.method, headers, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    asked.pipe(onward.on("error", () => response.writeHead(502).end()));
  });
  server.on("connect", (asked, socket) => {
    const target = new URL(`http://${asked.url}`);
    const status = refusal(asked, target);
    tunnels.add(socket);
    if (status) return void socket.end(`HTTP/1.1 ${status} Refused\r\n\r\n`);
    const onward = connect(target.port, target.hostname, () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    pipeline(socket, onward, socket, () => {});
  });
  await once(server.listen(0, host), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
    for (const socket of tunnels) socket.destroy();
  });
  return { url: `http://${host}:${server.address().port}`, seen };
}
