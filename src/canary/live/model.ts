import { APICallError, generateText, jsonSchema, type LanguageModelUsage, type ModelMessage, RetryError } from "ai";
import { messageOf } from "../../lib/errors.js";
import type { Json } from "../../lib/json.js";
import type { Tool } from "../sandbox/session.js";
import type { ModelSettings } from "../settings.js";
import { SystemError } from "../system-error.js";
import { type Usage, unmetered } from "./attempt.js";
import type { Paid, Pay } from "./budget.js";
import { clientOf } from "./providers.js";

/** The client waits as a 429 tells it to, or else 2 s, doubling: about two minutes in all. */
const RETRIES = 6;
const LASTING: Record<number, string> = {
  401: "refused the API key",
  403: "refused the API key",
  404: "does not know the model or the path",
};

const UNFINISHED: Record<string, Answer["unfinished"]> = { length: "cut-off", "content-filter": "refused" };

// The client prints its notices on standard output, where the report goes.
globalThis.AI_SDK_LOG_WARNINGS = false;

export interface Prompt {
  system: string;
  messages: ModelMessage[];
  tools?: Tool[];
  /** A reply that fails this is paid for, and not kept: asking again asks the model. */
  usable?(answer: Answer): boolean;
}

export interface Answer {
  text: string;
  /** The model's message as it must be handed back, with its reasoning. */
  messages: ModelMessage[];
  calls: { id: string; tool: string; args: Json }[];
  /** It ran out of tokens, or was refused. Its text and calls are then not to be acted on. */
  unfinished?: "cut-off" | "refused";
}

/** What one attempt lends to those who speak in it. */
export interface Means {
  pay: Pay;
  signal: AbortSignal;
}

export type Model = (prompt: Prompt, means: Means) => Promise<Answer>;

export function openModel(role: Usage["role"], settings: ModelSettings): Model {
  const model = clientOf(settings);

  async function send({ system, messages, tools = [], usable }: Prompt, signal: AbortSignal): Promise<Paid<Answer>> {
    const described = tools.map(({ name, description, inputSchema }) => [
      name,
      { description, inputSchema: jsonSchema(inputSchema) },
    ]);
    const { text, response, toolCalls, usage, finishReason } = await generateText({
      model,
      system,
      messages,
      tools: tools.length > 0 ? Object.fromEntries(described) : undefined,
      temperature: settings.temperature,
      maxOutputTokens: settings.maxOutputTokens,
      maxRetries: RETRIES,
      abortSignal: signal,
    });
    // llama.cpp's Responses API calls an answer complete when it has used its last token.
    const ranOut = settings.provider === "openai-responses" && usage.outputTokens === (settings.maxOutputTokens ?? -1);
    const breaksOff = toolCalls.length > 0 ? toolCalls.some(({ invalid }) => invalid) : !/[.!?>\]]\s*$/.test(text);
    const value: Answer = {
      text,
      messages: response.messages.filter((message) => message.role === "assistant"),
      calls: toolCalls.map((call) => ({ id: call.toolCallId, tool: call.toolName, args: call.input as Json })),
      unfinished: UNFINISHED[finishReason] ?? (ranOut && breaksOff ? "cut-off" : undefined),
    };
    const used = usageOf(role, settings.model, usage, text !== "" || toolCalls.length > 0);
    return { value, usage: [used], useless: usable?.(value) === false };
  }

  return async (prompt, { pay, signal }) => {
    const reply = await pay<Answer | SystemError>([role, prompt.system, prompt.messages], () =>
      send(prompt, signal).catch((error) => {
        const failure = failureOf(role, settings, error);
        // A reply that cannot be read, as Anthropic's is without its usage, was paid for all the same.
        if (!APICallError.isInstance(failure.cause) || failure.cause.statusCode !== 200) throw failure;
        return { value: failure, usage: [unmetered(role, settings.model)], useless: true };
      }),
    );
    if (reply instanceof SystemError) throw reply;
    return reply;
  };
}

/** A server that does not count sends no usage, or zeros. No prompt is empty. */
function usageOf(role: Usage["role"], model: string, usage: LanguageModelUsage, saidSomething: boolean): Usage {
  const { inputTokens = 0, outputTokens = 0, inputTokenDetails } = usage;
  if (inputTokens === 0 || (outputTokens === 0 && saidSomething)) return unmetered(role, model);
  const cachedInputTokens = inputTokenDetails.cacheReadTokens ?? 0;
  // The client of chat completions does not read this one.
  const details = usage.raw?.prompt_tokens_details as { cache_write_tokens?: unknown } | undefined;
  const cacheWriteTokens = inputTokenDetails.cacheWriteTokens ?? Number(details?.cache_write_tokens);
  return { role, model, inputTokens, cachedInputTokens, cacheWriteTokens: cacheWriteTokens || undefined, outputTokens };
}

function failureOf(role: Usage["role"], { baseUrl, model, apiKey }: ModelSettings, error: unknown): SystemError {
  const cause = RetryError.isInstance(error) ? error.lastError : error;
  const status = APICallError.isInstance(cause) ? cause.statusCode : undefined;
  const unsupported = status === 400 && /^Unsupported (parameter|value)/.test(messageOf(cause));
  const lasting = unsupported ? "refused a setting" : LASTING[status ?? 0];
  const what = `${lasting ?? "failed"}${status ? ` (${status})` : ""}`;
  const said = apiKey ? messageOf(cause).replaceAll(apiKey, "[key]") : messageOf(cause);
  const message = `${new URL(baseUrl).origin}, asked for the ${role}'s model "${model}", ${what}: ${said.slice(0, 300)}`;
  return new SystemError(role, message, { cause, lasting: lasting !== undefined });
}
