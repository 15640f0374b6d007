import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/**
 * A stand-in for a webhook, Slack or PagerDuty, on loopback. `answer` gives each request's status, or its status,
 * headers and body. `attempts` holds every request, and `accepted` the bodies of those that got a 2xx.
 */
export async function startReceiver(answer = (_request) => 200, port = 0) {
  const attempts = [];
  const accepted = [];
  const server = createServer(async (request, response) => {
    const raw = await text(request);
    const attempt = {
      method: request.method,
      path: request.url,
      headers: request.headers,
      raw,
      body: raw && JSON.parse(raw),
      at: Date.now(),
    };
    attempts.push(attempt);
    const [status, headers, body] = [await answer(attempt)].flat();
    if (status < 300) accepted.push(attempt.body);
    response.writeHead(status, headers).end(body);
  }).listen(port, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    attempts,
    accepted,
    stop: () => void server.close().closeAllConnections(),
  };
}
