// Takes a tool's result out of whatever a framework wrapped it in. Every dialect and both SDKs come through here.
// A wrapper is told by its whole shape, so a result that merely has a `status` or a `content` stays what it is.
import { isRow, type Json, type Row } from "../../lib/json.js";
import type { Budget } from "./budget.js";
import { commandMessages, toolMessageFields } from "./langchain.js";
import { type Content, contentOf, dig, digText, hasOnly, listOf } from "./values.js";

/** A result, with what its wrappers say of the call. */
export interface Outcome extends Content {
  failed?: boolean;
  paused?: boolean;
  tool?: string;
  toolCallId?: string;
}

interface Context {
  budget: Budget;
  toolCallId?: string;
}

/** Gives what is inside, or undefined where the value is not this kind of wrapper. */
type Wrapper = (value: Json, context: Context) => Outcome | undefined;

/** The deepest that has been met is an MCP result in a ToolMessage in a Command. */
const MAX_WRAPPERS = 6;

export function unwrap(given: Outcome, budget: Budget): Outcome {
  let outcome = given;
  for (let level = 0; level < MAX_WRAPPERS && outcome.value !== undefined; level++) {
    let inner: Outcome | undefined;
    for (const wrapper of WRAPPERS) inner ??= wrapper(outcome.value, { budget, toolCallId: outcome.toolCallId });
    if (!inner) break;
    outcome = {
      ...inner,
      failed: outcome.failed || inner.failed,
      paused: outcome.paused || inner.paused,
      tool: outcome.tool ?? inner.tool,
      toolCallId: outcome.toolCallId ?? inner.toolCallId,
    };
  }
  return outcome;
}

export function isWrapped(value: Json | undefined, budget: Budget): boolean {
  return value !== undefined && WRAPPERS.some((wrapper) => wrapper(value, { budget }));
}

const BLOCK_TYPES = /^(?:text|json|image|image_url|audio|file|document|resource|resource_link)$/;

/** MCP, Anthropic and LangChain name a block's type in a field. Strands names it by the block's only key. */
function blockType(block: Json): string | undefined {
  if (!isRow(block)) return undefined;
  const keys = Object.keys(block);
  const type = digText(block, "type") ?? (keys.length === 1 ? keys[0] : undefined);
  if (type === "text" && typeof block.text !== "string") return undefined;
  return type && BLOCK_TYPES.test(type) ? type : undefined;
}

/** Reads a value that its framework gives as text or as content blocks. */
export function fromBlocks(content: Json | undefined, budget: Budget): Content {
  if (content === "") return { value: "" };
  if (!Array.isArray(content) || content.length === 0 || !content.every(blockType)) return contentOf(content, budget);
  const [block, ...more] = content.filter((each) => ["text", "json"].includes(blockType(each) ?? ""));
  if (!block) return { hidden: "it has no text, only other content such as an image" };
  if (more.length > 0) return { hidden: `it comes as ${more.length + 1} content blocks, which are not one value` };
  const text = dig(block, "text");
  return text === undefined ? { value: dig(block, "json") } : fromBlocks(text, budget);
}

const toolMessage: Wrapper = (value, { budget }) => {
  const fields = toolMessageFields(value);
  if (!fields) return undefined;
  return {
    ...fromBlocks(fields.content, budget),
    tool: digText(fields, "name"),
    toolCallId: digText(fields, "tool_call_id"),
    failed: fields.status === "error",
  };
};

/** LangGraph: a tool that updates the graph's state puts its answer to the model into that update. */
const command: Wrapper = (value, context) => {
  const messages = commandMessages(value);
  if (!messages) return undefined;
  // A hand-over repeats the whole history, and ends with its own answer.
  const own = messages.findLast((fields) => !context.toolCallId || fields.tool_call_id === context.toolCallId);
  return own ? { value: { ...own, type: "tool" } } : { hidden: "it is a LangGraph Command with no ToolMessage" };
};

/** A graph that was called as a tool gives its interrupts back as a result. */
const interrupted: Wrapper = (value) => (listOf(dig(value, "__interrupt__")).length > 0 ? { paused: true } : undefined);

const MCP_SIGNS = ["structuredContent", "structured_content", "isError", "is_error", "resultType", "result_type"];

const mcpResult: Wrapper = (value, { budget }) => {
  if (!isRow(value)) return undefined;
  const type = value.resultType ?? value.result_type ?? "complete";
  if (waitsInMcp(value, type)) return { paused: true };
  const { content } = value;
  if (!Array.isArray(content) || !content.every((block) => dig(block, "type") && blockType(block))) return undefined;
  const onlyItsOwn = hasOnly(value, ["content", "_meta", "meta", ...MCP_SIGNS]);
  const signs = [onlyItsOwn, content.length > 0, MCP_SIGNS.some((name) => name in value)];
  if (signs.filter(Boolean).length < 2) return undefined;
  if (type !== "complete") return { hidden: "it is an MCP result of a type that is not known" };
  const failed = (value.isError ?? value.is_error) === true;
  const structured = value.structuredContent ?? value.structured_content ?? undefined;
  if (structured !== undefined) return { value: structured, failed };
  return { ...(content.length > 0 ? fromBlocks(content, budget) : { value: null }), failed };
};

/** The server asks for more input, or has made a task of the call and will do the work later. */
function waitsInMcp(value: Row, type: Json): boolean {
  const asks = ["inputRequests", "input_requests", "requestState", "request_state"].some((name) => name in value);
  const task = hasOnly(value, ["task", "_meta", "meta", "resultType"]) ? value.task : type === "task" ? value : null;
  const isTask = isRow(task) && "status" in task && ("ttl" in task || type === "task");
  return (type === "input_required" && asks) || (isTask && ("taskId" in task || "task_id" in task));
}

const strandsResult: Wrapper = (value, { budget }) => {
  if (!hasOnly(value, ["status", "content", "toolUseId", "structuredContent", "metadata", "isError"])) return undefined;
  const { status, content, structuredContent } = value;
  if ((status !== "success" && status !== "error") || !Array.isArray(content)) return undefined;
  if (!content.every(blockType) || (content.length === 0 && !value.toolUseId)) return undefined;
  const inner = structuredContent ? { value: structuredContent } : fromBlocks(content, budget);
  return { ...inner, failed: status === "error", toolCallId: digText(value, "toolUseId") };
};

const pydanticReturn: Wrapper = (value) =>
  isRow(value) && value.kind === "tool-return" && "return_value" in value ? { value: value.return_value } : undefined;

const CREW_FAILURE = ["message", "reason", "code", "retryable", "details"];

const crewFailure: Wrapper = (value) =>
  hasOnly(value, CREW_FAILURE) && value.reason === "tool_reported" ? { value: value.message, failed: true } : undefined;

/** Mastra answers so, in place of the tool, when the arguments do not fit its schema. */
const mastraRefusal: Wrapper = (value) =>
  hasOnly(value, ["error", "message", "validationErrors"]) && value.error === true && value.validationErrors
    ? { value: value.message, failed: true }
    : undefined;

const PYTHON_REPR =
  /^(?:(?:ToolMessage\()?content=['"[].*\btool_call_id='|\[?Command\((?:update|goto|graph|resume)=|CallToolResult\(|meta=\S+ content=\[|\[?TextContent\(type=|ToolReturn\(return_value=)/s;
const FAILED_REPR = /(?: status='error'\)?$| (?:isError|is_error)=True\b[^']*(?:'complete')?\)?$)/;

/** A wrapper that was recorded in a form that does not give its value back. */
const unreadable: Wrapper = (value) => {
  if (typeof value === "string" && PYTHON_REPR.test(value)) {
    return { hidden: "it was recorded as a Python object's repr()", failed: FAILED_REPR.test(value.slice(-200)) };
  }
  const isSerialized = dig(value, "lc") === 1 && Array.isArray(dig(value, "id"));
  const isOpaque = dig(value, "type") === "not_implemented" || /Message/.test(digText(value, "id", -1) ?? "");
  return isSerialized && isOpaque ? { hidden: "it is a LangChain object of a kind that is not known" } : undefined;
};

const WRAPPERS: Wrapper[] = [
  toolMessage,
  command,
  interrupted,
  strandsResult,
  mcpResult,
  pydanticReturn,
  crewFailure,
  mastraRefusal,
  unreadable,
];
