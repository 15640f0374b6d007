import fc from "fast-check";
import { expect, test } from "vitest";
import { jsonBody, KEEP_MESSAGES, linesOf, runsOf, span, T0, tool } from "../../test/support/otlp.js";
import { createRedactor } from "../redaction/redact.js";
import { RedactSettings } from "../redaction/settings.js";
import { readOtlp } from "./otlp.js";

const read = (...raw) => readOtlp(jsonBody(...raw), "json", KEEP_MESSAGES).spans;
const runOf = (...raw) => runsOf(read(...raw))[0];
const AGENT = { "gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "c" };
const says = (role) => (content) => ({ role, parts: [{ type: "text", content }] });
const [system, user, assistant] = ["system", "user", "assistant"].map(says);
const asks = (name = "refund", args = {}) => ({
  role: "assistant",
  parts: [{ type: "tool_call", name, arguments: args }],
});
const ANSWERED = { role: "tool", parts: [{ type: "tool_call_response", response: "ok" }] };
const chat = (input, ...output) => ({
  "gen_ai.operation.name": "chat",
  "gen_ai.input.messages": JSON.stringify(input),
  "gen_ai.output.messages": JSON.stringify(output),
});

/** A trace for each turn. `remember` gives the share of the history that the agent sends to its model. */
function play(turns, remember = (history) => history) {
  const [raw, lines, history] = [[], [], []];
  let [n, calls] = [0, 0];
  for (const { asked, answer, callCount = 0 } of turns) {
    n += 10;
    const [root, traceId, turn] = [n, n.toString(16).padStart(32, "c"), [user(asked)]];
    const add = (attributes) => {
      n += 10;
      raw.push(span(n, attributes, { parent: root, traceId }));
    };
    lines.push(`${calls} user: ${asked}`);
    for (let count = 0; count < callCount; count++, calls++) {
      add(chat([system("Be kind."), ...remember(history), ...turn], asks()));
      add(tool("refund"));
      turn.push(asks(), ANSWERED);
    }
    add(chat([system("Be kind."), ...remember(history), ...turn], assistant(answer)));
    lines.push(`${calls} assistant: ${answer}`);
    history.push(...turn, assistant(answer));
    raw.push(span(root, AGENT, { to: n + 5, traceId }));
  }
  return { raw, lines };
}

test.each([
  ["all of the history", (history) => history],
  ["the last few messages", (history) => history.slice(-5)],
  ["no history", () => []],
])("each message is there once, among the calls, from an agent that sends %s", (_name, remember) => {
  const turn = fc.record({
    asked: fc.constantFrom("yes", "no", "long ".repeat(1500).trim()),
    answer: fc.constantFrom("Done.", "Sure?", "wordy ".repeat(1200).trim()),
    callCount: fc.nat(2),
  });
  fc.assert(
    fc.property(fc.array(turn, { minLength: 1, maxLength: 13, size: "max" }), (turns) => {
      const { raw, lines } = play(turns, remember);
      const short = (all) => all.map((line) => line.slice(0, 25));
      expect(short(linesOf(runOf(...raw)))).toEqual(short(lines));
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("what is stored grows with the conversation, not with its square, and one phrase said often stays so", () => {
  const played = (count) => play(Array(count).fill({ asked: "yes ".repeat(50).trim(), answer: "Done.", callCount: 1 }));
  const bytes = (count) => JSON.stringify(read(...played(count).raw)).length;
  expect(bytes(120) / bytes(40)).toBeLessThan(3.5);
  const { raw, lines } = played(40);
  expect(linesOf(runOf(...raw))).toEqual(lines);
  expect(runOf(...raw).messagesCut).toBeUndefined();
});

test("a few turns that left no span are bridged, and more are said to be missing", () => {
  const { raw, lines } = play(Array.from({ length: 30 }, (_, n) => ({ asked: `q${n}`, answer: `a${n}` })));
  const bridged = runOf(...raw.slice(0, 4), ...raw.slice(10));
  expect([linesOf(bridged), bridged.messagesCut]).toEqual([lines, undefined]);
  expect(runOf(...raw.slice(0, 4), ...raw.slice(50)).messagesCut).toBe(true);
  expect(runOf(...raw.slice(50)).messagesCut).toBe(true);
});

test("a request that is tried again or reported by two layers counts once, and a tool's own agent not at all", () => {
  const run = runOf(
    span(1, AGENT, { to: 99 }),
    span(2, chat([user("Hi")]), { parent: 1, status: { code: 2 } }),
    span(10, chat([user("Hi")], assistant("Wait."), asks()), { parent: 1, to: 19 }),
    span(11, chat([user("Hi")], assistant("Wait."), asks()), { parent: 10 }),
    span(20, tool("research"), { parent: 1, to: 29 }),
    span(21, chat([user("Look it up")], assistant("Found")), { parent: 20 }),
    span(30, chat([user("Hi"), assistant("Wait."), asks(), ANSWERED], assistant("Done.")), { parent: 1 }),
  );
  expect(linesOf(run)).toEqual(["0 user: Hi", "0 assistant: Wait.", "1 assistant: Done."]);
});

const event = (name, fields) => ({ name, attributes: span(1, fields).attributes });
const flat = (prefix, ...messages) =>
  Object.fromEntries(
    messages.flatMap((fields, n) => Object.entries(fields).map(([key, value]) => [`${prefix}.${n}.${key}`, value])),
  );
const PLAIN = [
  { role: "system", content: "Be kind." },
  { role: "user", content: "Hi" },
  { role: "tool", content: "ok" },
];
const CHAT = { "gen_ai.operation.name": "chat" };

test.each([
  [
    "GenAI events",
    CHAT,
    [
      ...PLAIN.map(({ role, content }) => event(`gen_ai.${role}.message`, { content })),
      event("gen_ai.choice", { message: '{"role":"assistant","content":"Done."}' }),
    ],
  ],
  [
    "GenAI events with a body",
    CHAT,
    [
      event("gen_ai.user.message", { "gen_ai.event.content": '{"content":"Hi"}' }),
      event("gen_ai.choice", { "gen_ai.event.content": '{"index":0,"message":{"content":"Done."}}' }),
    ],
  ],
  [
    "GenAI's first events",
    { "gen_ai.system": "openai" },
    [
      event("gen_ai.content.prompt", { "gen_ai.prompt": JSON.stringify(PLAIN) }),
      event("gen_ai.content.completion", { "gen_ai.completion": '[{"role":"assistant","content":"Done."}]' }),
    ],
  ],
  [
    "Traceloop",
    {
      "llm.request.type": "chat",
      ...flat("gen_ai.prompt", ...PLAIN),
      ...flat("gen_ai.completion", { content: "Done." }),
    },
  ],
  [
    "OpenInference",
    {
      "openinference.span.kind": "LLM",
      ...flat(
        "llm.input_messages",
        ...PLAIN.map(({ role, content }) => ({ "message.role": role, "message.content": content })),
      ),
      "llm.output_messages.0.message.contents.0.message_content.type": "reasoning",
      "llm.output_messages.0.message.contents.0.message_content.text": "Hmm.",
      "llm.output_messages.0.message.contents.1.message_content.type": "text",
      "llm.output_messages.0.message.contents.1.message_content.text": "Done.",
    },
  ],
  [
    "Vercel",
    {
      "ai.operationId": "ai.streamText.doStream",
      "ai.prompt.messages": JSON.stringify(PLAIN),
      "ai.response.text": "Done.",
    },
  ],
])("%s give the user's and the agent's messages, and only when asked", (_name, attributes, events = []) => {
  const raw = [span(1, AGENT, { to: 9 }), span(2, attributes, { parent: 1, events })];
  expect(linesOf(runOf(...raw))).toEqual(["0 user: Hi", "0 assistant: Done."]);
  expect(JSON.stringify(readOtlp(jsonBody(...raw), "json").spans)).not.toMatch(/Hi|"talk"/);
});

test("the application's own messages come before the model's, and its reply ends them", () => {
  const stated = (messages, reply) => ({
    "writewatch.run.id": "r",
    ...AGENT,
    "writewatch.run.messages": JSON.stringify(messages),
    "writewatch.run.reply": reply,
  });
  const history = [{ role: "user", text: "Refund it." }];
  const later = [
    { role: "assistant", content: "25?" },
    { role: "user", text: "Yes.", atMs: T0 + 20 },
    { role: "assistant", text: "Wait.", atMs: T0 + 25 },
  ];
  const run = runOf(
    span(1, stated(history, "25?"), { to: 9 }),
    span(2, chat([user("Context: ... Refund it.")], asks()), { parent: 1 }),
    span(4, tool("get_order"), { parent: 1 }),
    span(20, stated([...history, ...later], "Done."), { to: 40 }),
    span(30, tool("refund"), { parent: 20 }),
  );
  expect(linesOf(run)).toEqual([
    "0 user: Refund it.",
    "1 assistant: 25?",
    "1 user: Yes.",
    "1 assistant: Wait.",
    "2 assistant: Done.",
  ]);
});

test("a message that is too long, or a history that breaks off, is said to be cut", () => {
  const long = runOf(span(1, { ...chat([user("x".repeat(99_000))]), ...AGENT }));
  expect([long.messages[0].text.length, long.messagesCut]).toEqual([16_000, true]);
  expect(runOf(span(1, { ...AGENT, "gen_ai.input.messages": '[{"role":"user","par' })).messagesCut).toBe(true);
});

const redactorOf = (settings) => createRedactor(RedactSettings.parse({ key: "a secret of some length", ...settings }));
const masked = (spans) => linesOf(runsOf(spans)[0]).map((line) => line.replace(/redacted:\w{32}/g, "#"));

test("a hashed argument is hidden in the messages around it, each request alone and on any node", () => {
  const [said, call] = [user("I am ANA@example.com"), asks("find", { email: "ana@example.com" })];
  const stored = [
    span(1, AGENT, { to: 99 }),
    span(2, chat([said], call), { parent: 1 }),
    span(9, chat([said, call, ANSWERED], assistant("Hello ana@example.com")), { parent: 1 }),
  ].flatMap((raw) => redactorOf({ hashArgs: { find: ["email"] } }).spans(read(raw)));
  expect(JSON.stringify(stored)).not.toMatch(/example\.com/i);
  expect(masked(stored)).toEqual(["0 user: I am #", "0 assistant: Hello #"]);
});

test("a value that a call hashed is hidden in messages that come in a later request", () => {
  const redactor = redactorOf({ hashResults: { find: ["phone"] } });
  const messages = JSON.stringify([{ role: "user", text: "Is it 555-0100?" }]);
  const stored = [
    span(2, tool("find", {}, { "gen_ai.tool.call.result": '{"phone":"555-0100"}' }), { parent: 1 }),
    span(1, { ...AGENT, "writewatch.run.messages": messages, "writewatch.run.reply": "Yes, 555-0100." }, { to: 9 }),
  ].flatMap((raw) => redactor.spans(read(raw)));
  expect(JSON.stringify(stored)).not.toContain("555-0100");
  expect(masked(stored)).toEqual(["0 user: Is it #?", "1 assistant: Yes, #."]);
});

test("a message that was stored before its value was known shows once, in its hidden form", () => {
  const redactor = redactorOf({ hashArgs: { find: ["email"] } });
  const history = [user("I am ana@example.com"), assistant("Look you up?"), user("Yes")];
  const stored = [
    span(1, AGENT, { to: 99 }),
    span(2, chat(history.slice(0, 1), history[1]), { parent: 1 }),
    span(9, chat(history, asks("find", { email: "ana@example.com" })), { parent: 1 }),
  ].flatMap((raw) => redactor.spans(read(raw)));
  expect(masked(stored)).toEqual(["0 user: I am #", "0 assistant: Look you up?", "0 user: Yes"]);
});

test("patterns hide free text, only once, and dropReplies leaves only the user's side", () => {
  const redactor = redactorOf({ textPatterns: ["\\d{4}"], dropReplies: true });
  const turns = [1, 2].map(() => ({ asked: "PIN 1234", answer: "Got it", callCount: 1 }));
  const stored = redactor.spans(read(...play(turns).raw));
  expect(JSON.stringify(stored)).not.toMatch(/PIN 1234|Got it/);
  expect(redactor.spans(stored)).toEqual(stored);
  expect(masked(stored)).toEqual(["0 user: PIN #", "1 user: PIN #"]);
  expect(runsOf(stored)[0].messagesCut).toBe(true);
  expect(() => redactorOf({ textPatterns: ["(a"] })).toThrow(/Unterminated group/);
});
