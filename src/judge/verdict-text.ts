import type { Finding, Verdict } from "../model/verdict.js";

/** A verdict for a terminal: a line, and one more for each finding and reason. */
export function verdictText(id: string, { verdict, silent, findings, reasons, uncheckedCalls }: Verdict): string {
  const unchecked = verdict === "unchecked" && uncheckedCalls.length > 0;
  const details = [
    ...findings.map(findingText),
    ...reasons,
    ...(unchecked ? [`No rule checked ${uncheckedCalls.join(", ")}.`] : []),
  ];
  return [`${id}: ${verdict}${silent ? " (silent)" : ""}`, ...details.map((line) => `  ${line}`)]
    .map(printable)
    .join("\n");
}

export function findingText({ kind, rule, severity, shadow, mended, message }: Finding): string {
  const marks = [severity === "warning" && "warning", shadow && "shadow", mended && "mended"].filter(Boolean);
  return `${[kind, ...marks].join(", ")} [${rule}] ${message}`;
}

/** Text from a run must not steer the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
