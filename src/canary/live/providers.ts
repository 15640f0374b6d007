// How each provider's API is asked for the same thing.
import { hash } from "node:crypto";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { APICallError, type LanguageModelMiddleware, wrapLanguageModel } from "ai";
import { fetchUntimed } from "../http.js";
import type { ModelSettings } from "../settings.js";

type Client = ReturnType<typeof wrapLanguageModel>;
type Request = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"];

const REASONING_MODEL = /^(o\d|gpt-[5-9])/;

// With no key of its own, a client would send the one in the environment to whatever `baseUrl` names.
export function clientOf({ apiKey = "", ...settings }: ModelSettings): Client {
  const open = { openai: chatClient, "openai-responses": responsesClient, anthropic: anthropicClient };
  return open[settings.provider]({ ...settings, apiKey });
}

function adapted(model: Client, adapt: (request: Request) => Partial<Request>): Client {
  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: "v3",
      transformParams: async ({ params }) => ({ ...params, ...adapt(params) }),
    },
  });
}

/** OpenAI caches by itself. Requests with one key go to the machines that have their common start. */
function cacheKey({ prompt, tools }: Request): string {
  return hash("sha256", JSON.stringify([prompt[0], tools]), "base64url");
}

function chatClient({ baseUrl, apiKey, model, reasoningEffort, promptCache }: ModelSettings): Client {
  // Other servers may refuse a field that they do not know.
  const cached = promptCache ?? new URL(baseUrl).hostname === "api.openai.com";
  // Reasoning models refuse `max_tokens`, and some other servers ignore `max_completion_tokens`.
  let limit = REASONING_MODEL.test(model) ? "max_completion_tokens" : "max_tokens";
  const chat = createOpenAICompatible({
    name: "openai",
    baseURL: baseUrl,
    apiKey,
    fetch: fetchUntimed,
    transformRequestBody: ({ max_tokens, ...body }) => ({ ...body, [limit]: max_tokens }),
  })(model);
  const wrapGenerate: LanguageModelMiddleware["wrapGenerate"] = async ({ doGenerate }) => {
    try {
      return await doGenerate();
    } catch (error) {
      const refused = APICallError.isInstance(error) && error.statusCode === 400;
      if (!refused || !/max_tokens.*max_completion_tokens/s.test(error.message)) throw error;
      limit = "max_completion_tokens";
      return doGenerate();
    }
  };
  return adapted(
    wrapLanguageModel({ model: chat, middleware: { specificationVersion: "v3", wrapGenerate } }),
    (request) => ({
      providerOptions: { openai: { reasoningEffort, prompt_cache_key: cached ? cacheKey(request) : undefined } },
    }),
  );
}

/**
 * llama.cpp refuses an earlier answer that has no `type`, which the client leaves out. And it gives a tool call a
 * `call_id` and no `id`, while the client cannot read a reply without both.
 */
const fetchWithWholeItems: typeof fetch = async (url, init) => {
  const request = JSON.parse(init?.body as string) as { input: object[] };
  const input = request.input.map((item) => ({ type: "message", ...item }));
  const response = await fetchUntimed(url, { ...init, body: JSON.stringify({ ...request, input }) });
  if (!response.ok) return response;
  const body = (await response
    .clone()
    .json()
    .catch(() => undefined)) as { output?: unknown } | null | undefined;
  const output = Array.isArray(body?.output) ? body.output : [];
  const bare = output.filter((item) => item?.type === "function_call" && item.id === undefined);
  if (bare.length === 0) return response;
  for (const item of bare) item.id = item.call_id;
  return Response.json(body);
};

function responsesClient({ baseUrl, apiKey, model, reasoningEffort, promptCache = true }: ModelSettings): Client {
  return adapted(
    createOpenAI({ baseURL: baseUrl, apiKey, fetch: fetchWithWholeItems }).responses(model),
    (request) => ({
      // Strict tools, which are this API's default, would make the model fill in every optional argument.
      tools: request.tools?.map((tool) => ({ ...tool, strict: false })),
      providerOptions: {
        openai: {
          // The reasoning then comes back encrypted, so the journal has all that a later request needs.
          store: false,
          reasoningEffort,
          forceReasoning: reasoningEffort ? true : undefined,
          promptCacheKey: promptCache ? cacheKey(request) : undefined,
        },
      },
    }),
  );
}

function anthropicClient({ baseUrl, apiKey, model, reasoningEffort, promptCache = true }: ModelSettings): Client {
  const breakpoint = { anthropic: { cacheControl: { type: "ephemeral" } } };
  return adapted(createAnthropic({ baseURL: baseUrl, apiKey, fetch: fetchUntimed })(model), ({ prompt, tools }) => ({
    // A domain's attempts share the tools and the instructions, and an attempt's requests share all before them.
    // The user and the judge, who have no tools, never send the same start twice.
    prompt: prompt.map((message, at) =>
      promptCache && tools?.length && (at === 0 || at === prompt.length - 1)
        ? { ...message, providerOptions: breakpoint }
        : message,
    ),
    providerOptions: { anthropic: { effort: reasoningEffort } },
  }));
}
