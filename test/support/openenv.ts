// A stand-in for ThinkingBox's OpenEnv server, which plays back an exchange about the help desk's first task.
import { once } from "node:events";
import { createServer } from "node:http";
import { isDeepStrictEqual } from "node:util";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";

const observed = (observation, reward = null, done = false) => ({
  type: "observation",
  data: { observation: { task_uid: "t1", system_error: false, ...observation }, reward, done },
});

const tool = (name) => ({ name, description: "", input_schema: { type: "object" } });

/** Each step of an exchange is what the client must send, and what the server answers. */
export const RESET = [
  { type: "reset", data: { test_uid: "t1" } },
  observed({
    kind: "reset",
    task: "Close ticket 1",
    system_instructions: "End with <DONE>.",
    bot_instructions: "Help people.",
    tools: [tool("RaiseAlarm"), tool("set_status")],
  }),
];

export const saying = (content, reply) => [{ type: "step", data: { type: "submit_message", content } }, reply];
export const finishing = (reply) => [{ type: "step", data: { type: "_finish", reason: "harness" } }, reply];
export const calling = (call, reply) => [
  { type: "step", data: { type: "call_tool", parallel_tool_calls: [{ call_id: "call_1", ...call }] } },
  reply,
];

export const userSays = (user_message) => observed({ kind: "user", user_message });
export const toolSays = (content, tool_error = undefined) =>
  observed({ kind: "tool_batch", tool_results: [{ name: "set_status", call_id: "call_1", content, tool_error }] });

export function graded(reward, finish_reason = "done") {
  const test_summary = { passed: reward === 1, graded: true, is_system_error: false };
  const reward_type = reward === 1 ? "pass" : "fail";
  return observed({ kind: "terminal", finish_reason, reward_type, test_summary }, reward, true);
}

export function brokenAt(stage) {
  const error = `ThinkingBox infrastructure failure during ${stage}.`;
  return observed({ kind: "terminal", reward_type: "system_error", system_error: true, error }, 0, true);
}

/**
 * Each connection gets the next exchange, and the last is repeated. An answer of "hang up" closes the connection, and
 * none at all leaves it waiting. An exchange of "full" turns the connection away.
 */
export async function openEnvServer(...exchanges) {
  const self = { readiness: { ready: true }, connections: 0, open: 0, closedInOrder: 0, authorization: [], url: "" };
  const http = createServer((request, response) => {
    self.authorization.push(request.headers.authorization);
    const status = request.url !== "/ready" ? 404 : self.readiness.ready ? 200 : 503;
    response.writeHead(status).end(JSON.stringify(status === 404 ? { detail: "Not Found" } : self.readiness));
  }).listen(0, "127.0.0.1");
  const sockets = new WebSocketServer({ server: http, path: "/ws" }).on("connection", (socket, request) => {
    const exchange = exchanges[Math.min(self.connections++, exchanges.length - 1)];
    const refuse = (code, message) => socket.send(JSON.stringify({ type: "error", data: { code, message } }));
    self.authorization.push(request.headers.authorization);
    self.open++;
    socket.on("close", () => self.open--);
    if (exchange === "full") return void [refuse("CAPACITY_REACHED", "8 of 8 sessions"), socket.close()];
    const steps = [...exchange];
    socket.on("message", (text) => {
      const message = JSON.parse(String(text));
      if (message.type === "close") return void self.closedInOrder++;
      const [wanted, answer] = steps.shift() ?? [];
      if (!isDeepStrictEqual(message, wanted)) refuse("VALIDATION_ERROR", `not in the exchange: ${text}`);
      else if (answer === "hang up") socket.terminate();
      else if (answer) socket.send(JSON.stringify(answer));
    });
  });
  await once(http, "listening");
  onTestFinished(() => void [sockets.close(), http.close().closeAllConnections()]);
  self.url = `http://127.0.0.1:${http.address().port}`;
  return self;
}
