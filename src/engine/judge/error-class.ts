// Whether a tool's error is worth another try.
import type { Call } from "../../model/call.js";
import type { AgentRules, RuleSet } from "../rules/rule-set.js";
import { isWaiting, wasStopped } from "./call-state.js";

type Class = "recoverable" | "final";

export interface ErrorClass {
  class: Class | "unknown";
  /** What decided it, such as `SQLSTATE 40001`, or a rule file and line. */
  by: string | null;
  /** What to do next, worded for a model. Empty where the class is not known. */
  advice: string;
}

/** `again`: the same call may work later. `amend`: only another call can work. */
const ADVICE = {
  again: "This error is temporary. Try the same call again, a few times at most.",
  amend: "This error can be put right. Correct the arguments, and call the tool again.",
  recoverable: "This error can be recovered from. Correct the call if need be, and try again.",
  final: "This error is final. Do not repeat the call: tell the user what could not be done.",
};
type Remedy = keyof typeof ADVICE;

/** By code, or else by its class, the first two characters. From the Postgres manual, "Error Codes". */
const SQLSTATES: Record<string, Remedy | undefined> = {
  ...{ "08": "again", "40": "again", "53": "again", "57": "again", "55P03": "again", "55006": "again" },
  ...{ "21": "amend", "22": "amend", "23": "amend", "44": "amend" },
  ...{ "0A": "final", "28": "final", "3D": "final", "3F": "final", "42": "final", "54": "final", XX: "final" },
  ...{ "25006": "final", "53100": "final", "57P04": "final" },
  // The write may have been committed, so another try could make it twice.
  ...{ "08007": "final", "40003": "final" },
};

const STATUSES: Record<string, Remedy | undefined> = {
  ...{ 408: "again", 423: "again", 425: "again", 429: "again", 5: "again" },
  ...{ 400: "amend", 404: "amend", 409: "amend", 412: "amend", 413: "amend", 422: "amend" },
  ...{ 4: "final", 501: "final", 505: "final" },
};

/** JSON-RPC's codes, and those of MCP's SDKs for a closed connection, a timeout and an unknown resource. */
const MCP_CODES: Record<string, Remedy | undefined> = {
  ...{ "-32000": "again", "-32001": "again", "-32603": "again" },
  ...{ "-32602": "amend", "-32002": "amend" },
  ...{ "-32600": "final", "-32601": "final", "-32700": "final" },
};

const NETWORK = /^(?:ECONNRESET|ECONNREFUSED|ETIMEDOUT|EPIPE|EAI_AGAIN)$/;

/** A number in an error's text counts only where the text says what it is. */
const CODE_IN_TEXT = new RegExp(
  [
    String.raw`\bSQLSTATE\W{0,3}([0-9A-Z]{5})\b`,
    String.raw`\b(?:HTTP(?:/[\d.]+)?(?: Error| status)?|[Ss]tatus(?:[ _]?[Cc]ode)?|Error code)\W{1,3}([45]\d\d)\b`,
    String.raw`^([45]\d\d) (?:Client|Server) Error\b`,
    String.raw`\b(?:MCP error|code)\W{1,3}?(-32\d{3})\b`,
    String.raw`\b(ECONNRESET|ECONNREFUSED|ETIMEDOUT|EPIPE|EAI_AGAIN)\b`,
  ].join("|"),
);
const MAX_READ = 4000;

/** Undefined for a call that met no error: it succeeded, it is waiting, or a person declined it. */
export function classifyError(call: Call, rules: RuleSet, agent = ""): ErrorClass | undefined {
  return classify(call, rules.program.forAgent(agent));
}

export function classify(call: Call, { errors }: AgentRules): ErrorClass | undefined {
  if (call.ok || isWaiting(call) || call.gate?.outcome === "declined") return undefined;
  if (wasStopped(call)) return classOf(call.gate?.outcome === "blocked" ? "amend" : "again", "the gate");
  const text = call.error?.slice(0, MAX_READ) ?? "";
  const codes = [call.errorCode, CODE_IN_TEXT.exec(text)?.slice(1).find(Boolean)].filter((code) => code !== undefined);
  const written = errors.find(({ fits }) => fits(call.tool, codes, text));
  if (written) return { class: written.class, by: written.source, advice: written.advice ?? ADVICE[written.class] };
  return codes.flatMap((code) => byDefault(code) ?? [])[0] ?? { class: "unknown", by: null, advice: "" };
}

function byDefault(code: string): ErrorClass | undefined {
  if (NETWORK.test(code)) return classOf("again", code);
  if (/^[45]\d\d$/.test(code)) return classOf(STATUSES[code] ?? STATUSES[code.charAt(0)], `HTTP ${code}`);
  if (/^-32\d{3}$/.test(code)) return classOf(MCP_CODES[code], `MCP error ${code}`);
  if (/^[0-9A-Z]{5}$/.test(code)) return classOf(SQLSTATES[code] ?? SQLSTATES[code.slice(0, 2)], `SQLSTATE ${code}`);
  return undefined;
}

function classOf(remedy: Remedy | undefined, by: string): ErrorClass | undefined {
  return remedy && { class: remedy === "final" ? "final" : "recoverable", by, advice: ADVICE[remedy] };
}
