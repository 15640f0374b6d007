import { groupBy } from "../../lib/group.js";
import type { Attempt } from "../live/attempt.js";
import { reasonOf, signatureOf } from "./failures.js";
import type { Figures, Report } from "./report.js";

/** A suite for each domain, with its figures as properties, and a case for each attempt. */
export function reportJunit(report: Report, attempts: Attempt[]): string {
  const suites = [...groupBy(attempts, ({ domain }) => domain)].flatMap(([name, own]) => {
    const figures = report.domains[name] as Figures;
    return [
      `  <testsuite${attributes({ name, ...counts(figures) })}>`,
      "    <properties>",
      ...properties("", figures),
      ...properties("overall.", report.overall),
      "    </properties>",
      ...own.map(testCase),
      "  </testsuite>",
    ];
  });
  const head = `<testsuites${attributes({ name: "writewatch canary", ...counts(report.overall) })}>`;
  return ['<?xml version="1.0" encoding="UTF-8"?>', head, ...suites, "</testsuites>"].join("\n");
}

function counts({ attempts, failed, errors }: Figures): Record<string, number> {
  return { tests: attempts, failures: failed, errors };
}

function properties(prefix: string, figures: object): string[] {
  return Object.entries(figures).flatMap(([name, value]) => {
    if (value === null) return [];
    if (typeof value === "object") return properties(`${prefix}${name}.`, value);
    return `      <property${attributes({ name: prefix + name, value })}/>`;
  });
}

function testCase(attempt: Attempt): string {
  const open = `    <testcase${attributes({ classname: attempt.domain, name: attempt.id })}`;
  if (attempt.outcome === "pass") return `${open}/>`;
  const [tag, type] =
    attempt.outcome === "error"
      ? ["error", attempt.error?.source ?? ""]
      : ["failure", signatureOf(attempt) ?? "reward"];
  const details = escaped(attempt.findings.map(({ message }) => message).join("\n"));
  return `${open}><${tag}${attributes({ type, message: reasonOf(attempt) })}>${details}</${tag}></testcase>`;
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${escaped(String(value))}"`)
    .join("");
}

/** XML has no way at all to write most control characters. */
function escaped(text: string): string {
  return text
    .replace(/[&<>"\n]/g, (char) => `&#${char.charCodeAt(0)};`)
    .replace(/[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu, "\uFFFD");
}
