import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { APICallError, generateText, jsonSchema, type LanguageModel, type ModelMessage, RetryError } from "ai";
import { messageOf } from "../../lib/errors.js";
import type { Json } from "../../lib/json.js";
import type { Tool } from "../sandbox/session.js";
import type { ModelSettings } from "../settings.js";
import { SystemError } from "../system-error.js";
import type { Usage } from "./attempt.js";
import type { Pay } from "./budget.js";

/** The client waits as a 429 tells it to, or else 2 s, doubling: about two minutes in all. */
const RETRIES = 6;
const LASTING: Record<number, string> = {
  401: "refused the API key",
  403: "refused the API key",
  404: "does not know the model or the path",
};

// The client prints its notices on standard output, where the report goes.
globalThis.AI_SDK_LOG_WARNINGS = false;

export interface Prompt {
  system: string;
  messages: ModelMessage[];
  tools?: Tool[];
  /** A reply that fails this is paid for, and not kept: asking again asks the model. */
  usable?(text: string): boolean;
}

export interface Answer {
  text: string;
  /** The model's message as it must be handed back, with its reasoning. */
  messages: ModelMessage[];
  calls: { id: string; tool: string; args: Json }[];
}

/** What one attempt lends to those who speak in it. */
export interface Means {
  pay: Pay;
  signal: AbortSignal;
}

export type Model = (prompt: Prompt, means: Means) => Promise<Answer>;

export function openModel(role: Usage["role"], settings: ModelSettings): Model {
  const model = languageModel(settings);
  return ({ system, messages, tools = [], usable }, { pay, signal }) =>
    pay([role, system, messages], async () => {
      const described = tools.map(({ name, description, inputSchema }) => [
        name,
        { description, inputSchema: jsonSchema(inputSchema) },
      ]);
      const { text, response, toolCalls, usage } = await generateText({
        model,
        system,
        messages,
        tools: tools.length > 0 ? Object.fromEntries(described) : undefined,
        temperature: settings.temperature,
        maxOutputTokens: settings.maxOutputTokens,
        maxRetries: RETRIES,
        abortSignal: signal,
      }).catch((error) => {
        throw failureOf(role, settings, error);
      });
      const value: Answer = {
        text,
        messages: response.messages.filter((message) => message.role === "assistant"),
        calls: toolCalls.map((call) => ({ id: call.toolCallId, tool: call.toolName, args: call.input as Json })),
      };
      const { inputTokens = 0, outputTokens = 0, inputTokenDetails } = usage;
      const cachedInputTokens = inputTokenDetails.cacheReadTokens ?? 0;
      const used = { role, model: settings.model, inputTokens, cachedInputTokens, outputTokens };
      return { value, usage: [used], useless: usable?.(text) === false };
    });
}

function languageModel({ provider, baseUrl: baseURL, apiKey, model }: ModelSettings): LanguageModel {
  // With no key of its own, Anthropic's client would send the one in the environment to whatever `baseUrl` names.
  if (provider === "anthropic") return createAnthropic({ baseURL, apiKey: apiKey ?? "" })(model);
  return createOpenAICompatible({ name: "openai", baseURL, apiKey })(model);
}

function failureOf(role: Usage["role"], { baseUrl, model, apiKey }: ModelSettings, error: unknown): SystemError {
  const cause = RetryError.isInstance(error) ? error.lastError : error;
  const status = APICallError.isInstance(cause) ? cause.statusCode : undefined;
  const lasting = LASTING[status ?? 0];
  const what = `${lasting ?? "failed"}${status ? ` (${status})` : ""}`;
  const said = apiKey ? messageOf(cause).replaceAll(apiKey, "[key]") : messageOf(cause);
  const message = `${new URL(baseUrl).origin}, asked for the ${role}'s model "${model}", ${what}: ${said.slice(0, 300)}`;
  return new SystemError(role, message, { cause, lasting: lasting !== undefined });
}
