// Local endpoints that speak OpenAI's and Anthropic's protocols, and say what a script tells them to.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** A JSON server on loopback. The handler gives `{status?, headers?, body}`. */
export async function jsonServer(handle) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const seen = { path: request.url, headers: request.headers, body: JSON.parse((await text(request)) || "null") };
    requests.push(seen);
    const { status = 200, headers, body } = await handle(seen);
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}

const textOf = (content) => (typeof content === "string" ? content : content.map((part) => part.text ?? "").join(""));

/**
 * The script is given the model's name, the system text, the user's messages and the tools' results so far.
 * It gives `{say}`, `{tool, args}`, or a reply with a `status`. Every answer costs 1,000 tokens in and 100 out.
 */
export function scriptedModels(script) {
  return jsonServer(async ({ path, body, headers }) => {
    const anthropic = path.endsWith("/messages");
    const { model, messages } = body;
    const of = (role) => messages.filter((message) => message.role === role).map(({ content }) => content);
    const results = anthropic
      ? of("user").flatMap((parts) => parts.filter(({ type }) => type === "tool_result").map(({ content }) => content))
      : of("tool");
    const system = textOf(anthropic ? body.system : of("system")[0]);
    const step = await script({ model, system, said: of("user").map(textOf).filter(Boolean), results, headers, body });
    if (step.status) return step;
    const id = `call_${results.length}`;
    if (anthropic) {
      const content = [
        step.tool ? { type: "tool_use", id, name: step.tool, input: step.args } : { type: "text", text: step.say },
      ];
      const usage = { input_tokens: 600, cache_read_input_tokens: 400, output_tokens: 100 };
      return { body: { type: "message", id, model, content, stop_reason: step.tool ? "tool_use" : "end_turn", usage } };
    }
    const call = {
      id,
      type: "function",
      function: { name: step.tool, arguments: step.raw ?? JSON.stringify(step.args) },
    };
    const message = { role: "assistant", content: step.say ?? null, tool_calls: step.tool ? [call] : undefined };
    const usage = { prompt_tokens: 1000, prompt_tokens_details: { cached_tokens: 400 }, completion_tokens: 100 };
    return {
      body: { id, model, choices: [{ index: 0, message, finish_reason: step.tool ? "tool_calls" : "stop" }], usage },
    };
  });
}

/** An agent that makes a recorded run's calls, a user who hangs up at once, and a judge who always agrees. */
export function playing(runOf) {
  return ({ model, system, said, results }) => {
    if (system.startsWith("You check")) return { say: "YES" };
    if (model === "user") return { say: "[HANG UP]" };
    const run = runOf(said[0]);
    return run.calls[results.length] ?? { say: run.reply ?? "All done." };
  };
}
