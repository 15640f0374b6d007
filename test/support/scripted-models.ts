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
const contentsOf = (messages, role) =>
  messages.filter((message) => message.role === role).map(({ content }) => content);

/** For each API: how to read the conversation from a request, and how to write a step as a reply. */
const APIS = {
  messages: {
    read: ({ system, messages }) => {
      const users = contentsOf(messages, "user");
      const results = users.flat().filter(({ type }) => type === "tool_result");
      return { system, users, results: results.map(({ content }) => content) };
    },
    write: ({ say, tool, args, finish }, id, model) => ({
      type: "message",
      id,
      model,
      content: [tool ? { type: "tool_use", id, name: tool, input: args } : { type: "text", text: say }],
      stop_reason: { "cut-off": "max_tokens", refused: "refusal" }[finish] ?? (tool ? "tool_use" : "end_turn"),
      usage: { input_tokens: 600, cache_read_input_tokens: 400, output_tokens: 100 },
    }),
  },
  completions: {
    read: ({ messages }) => ({
      system: contentsOf(messages, "system")[0],
      users: contentsOf(messages, "user"),
      results: contentsOf(messages, "tool"),
    }),
    write({ say = null, tool, args, raw = JSON.stringify(args), finish }, id, model) {
      const calls = tool && [{ id, type: "function", function: { name: tool, arguments: raw } }];
      const message = { role: "assistant", [finish === "refused" ? "refusal" : "content"]: say, tool_calls: calls };
      const reason = finish === "cut-off" ? "length" : tool ? "tool_calls" : "stop";
      const usage = { prompt_tokens: 1000, prompt_tokens_details: { cached_tokens: 400 }, completion_tokens: 100 };
      return { id, model, choices: [{ index: 0, message, finish_reason: reason }], usage };
    },
  },
  responses: {
    read: ({ input }) => ({
      system: input[0].content,
      users: contentsOf(input, "user"),
      results: input.filter(({ type }) => type === "function_call_output").map(({ output }) => output),
    }),
    write({ say, tool, args, raw = JSON.stringify(args), finish }, id, model) {
      const part =
        finish === "refused" ? { type: "refusal", refusal: say } : { type: "output_text", text: say, annotations: [] };
      const output = [
        { type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content: "sealed" },
        tool
          ? { type: "function_call", id: `fc_${id}`, call_id: id, name: tool, arguments: raw }
          : { type: "message", id: `msg_${id}`, role: "assistant", content: [part] },
      ];
      const usage = { input_tokens: 1000, input_tokens_details: { cached_tokens: 400 }, output_tokens: 100 };
      const incomplete_details = finish === "cut-off" ? { reason: "max_output_tokens" } : null;
      return { id, model, created_at: 0, output, incomplete_details, usage };
    },
  },
};

/**
 * The script is given the model's name, the system text, the user's messages and the tools' results so far.
 * It gives `{say}`, `{tool, args}`, or a reply with a `status`. `finish` may be "cut-off" or "refused".
 * An answer costs 1,000 tokens in and 100 out, unless the step has a `usage`, where null leaves it out.
 */
export function scriptedModels(script) {
  return jsonServer(async ({ path, body, headers }) => {
    const api = APIS[path.split("/").at(-1)];
    const { system, users, results } = api.read(body);
    const said = users.map(textOf).filter(Boolean);
    const step = await script({ model: body.model, system: textOf(system), said, results, headers, body });
    if (step.status) return step;
    const reply = api.write(step, `call_${results.length}`, body.model);
    return { body: "usage" in step ? { ...reply, usage: step.usage ?? undefined } : reply };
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
