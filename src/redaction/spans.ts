// Hides what the settings name in a span's calls, and wherever free text repeats it.
import { isRow, type Json } from "../lib/json.js";
import type { SpanMessage, Talk, ToolUse } from "../model/message.js";
import { REDACTED_PREFIX } from "../model/protocol.js";
import type { LoggedUse, Span } from "../model/span.js";
import { Echoes } from "./echoes.js";
import { type Names, RecentValues } from "./recent.js";
import type { RedactSettings } from "./settings.js";

const HASH = new RegExp(`(${REDACTED_PREFIX}[0-9a-f]{32})`);

export interface SpanRedactor {
  /** Hashes the listed arguments and results. It remembers their values for `texts`. */
  calls(span: Span): Span;
  /** Hides the remembered values and the patterns in what was said. It changes the span that it is given. */
  texts(span: Span): Span;
  /** Does the same for any text of a trace, run or conversation. */
  hiderFor(names: Names): (text: string) => string;
}

export function createSpanRedactor(redact: RedactSettings, hash: (value: Json) => Json): SpanRedactor {
  const { key, hashArgs, hashResults, textPatterns = [], dropReplies } = redact;
  const argPaths = pathsByTool(hashArgs);
  const resultPaths = pathsByTool(hashResults);
  const hashesCalls = Object.keys({ ...hashArgs, ...hashResults }).length > 0;
  const patterns = textPatterns.map((source) => new RegExp(source, "giu"));
  const recent = new RecentValues();

  /** A pattern never looks inside a hash, where digits may stand in any order. */
  function withoutPatterns(given: string): string {
    const hideIn = (text: string, pattern: RegExp): string =>
      text
        .split(HASH)
        .map((piece, at) => (at % 2 ? piece : piece.replace(pattern, (found) => found && String(hash(found)))))
        .join("");
    return patterns.reduce(hideIn, given);
  }

  function hidden<Use extends Partial<ToolUse>>(use: Use, echoes: Echoes): Use {
    const hide = (value: Json, paths: string[][]): Json =>
      paths.reduce((rest, path) => replaceAt(rest, path, "", (found, field) => echoes.hide(found, field)), value);
    const { tool, args, result } = use;
    return {
      ...use,
      ...(args !== undefined && { args: hide(args, argPaths(tool)) }),
      ...(result !== undefined && { result: hide(result, resultPaths(tool)) }),
    };
  }

  function calls(given: Span): Span {
    const echoes = new Echoes(hash);
    const span = { ...given };
    span.call &&= hidden(span.call, echoes);
    span.announces &&= span.announces.map((announced) => hidden(announced, echoes));
    span.logged &&= { ...span.logged, uses: loggedUses(span, span.logged.uses, echoes) };
    const { call } = span;
    // Other arguments stay as they are: contracts compare them with columns, which keep their text.
    if (call?.result !== undefined) call.result = echoes.inValue(call.result);
    if (call?.error) call.error = withoutPatterns(echoes.inText(call.error));
    if (call?.gate?.findings) {
      const findings = call.gate.findings.map((finding) => ({
        ...finding,
        message: withoutPatterns(echoes.inText(finding.message)),
        ...(finding.expected !== undefined && { expected: echoes.inValue(finding.expected) }),
        ...(finding.actual !== undefined && { actual: echoes.inValue(finding.actual) }),
      }));
      call.gate = { ...call.gate, findings };
    }
    span.reply &&= echoes.inText(span.reply);
    recent.add(span, echoes.texts);
    return span;
  }

  /** A result may repeat an argument that came in another record. */
  function loggedUses(names: Names, uses: LoggedUse[], echoes: Echoes): LoggedUse[] {
    for (const text of recent.of(names)) echoes.remember(text, "");
    return uses
      .map((use) => hidden(use, echoes))
      .map((use) => ({
        ...use,
        ...(use.result !== undefined && { result: echoes.inValue(use.result) }),
        ...(use.error && { error: withoutPatterns(echoes.inText(use.error)) }),
      }));
  }

  function hiderFor(names: Names, uses: ToolUse[] = []): (text: string) => string {
    const echoes = new Echoes(hash);
    for (const text of recent.of(names)) echoes.remember(text, "");
    for (const use of uses) hidden(use, echoes);
    return (text) => withoutPatterns(echoes.inText(text));
  }

  function texts(span: Span): Span {
    if (dropReplies) delete span.reply;
    if (!span.reply && !span.talk && !span.outcome?.error) return span;
    const hide = hiderFor(span, hashesCalls ? span.talk?.toolUses?.() : undefined);
    span.reply &&= hide(span.reply);
    if (span.outcome?.error) span.outcome = { ...span.outcome, error: hide(span.outcome.error) };
    span.talk &&= talkWith(span.talk, hide);
    return span;
  }

  function talkWith({ toolUses: _, ...talk }: Talk, hide: (text: string) => string): Talk {
    const redacted = (message: SpanMessage): SpanMessage => {
      // The agent's turns keep their places, which tell one "yes" of the user from the next.
      if (dropReplies && message.role === "assistant") return { ...message, text: "" };
      const text = hide(message.text);
      const digest = message.digest ?? (key && hashesCalls ? String(hash(message.text)).slice(-16) : undefined);
      return { ...message, text, ...(digest && { digest }) };
    };
    return { ...talk, input: talk.input.map(redacted), output: talk.output.map(redacted) };
  }

  return { calls, texts, hiderFor };
}

/** What does not name its tool may be any tool's. */
function pathsByTool(settings: Record<string, string[]>): (tool: string | undefined) => string[][] {
  const paths = new Map(Object.entries(settings).map(([tool, list]) => [tool, list.map((path) => path.split("."))]));
  return (tool) => (tool === undefined ? [...paths.keys()] : [tool, "*"]).flatMap((name) => paths.get(name) ?? []);
}

/** `*` is any field or item. A named step also looks into each item of a list. */
function replaceAt(value: Json, path: string[], field: string, replace: (found: Json, field: string) => Json): Json {
  const [step, ...rest] = path;
  if (step === undefined) return replace(value, field);
  if (Array.isArray(value)) {
    return value.map((item, index) =>
      replaceAt(item, step === "*" || step === `${index}` ? rest : path, field, replace),
    );
  }
  if (isRow(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [
        name,
        step === "*" || step === name ? replaceAt(item, rest, name, replace) : item,
      ]),
    );
  }
  // Text that names the field where an object should be, such as JSON that was cut short, cannot be taken apart.
  return typeof value === "string" && value.includes(path.findLast((name) => name !== "*") ?? "")
    ? replace(value, field)
    : value;
}
