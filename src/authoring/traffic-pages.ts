// The pages of a working folder that describe an agent's tables and tools.
import { plural, printable } from "../engine/judge/wording.js";
import { groupBy } from "../lib/group.js";
import type { CatalogTable, CatalogTool, Field } from "./catalog.js";
import { callLines, type Detail, USUAL, valueText } from "./run-text.js";
import type { Fields, SeenField, SeenTable, SeenTool } from "./survey.js";

const EXAMPLE: Detail = { ...USUAL, written: 2500, read: 1500, rows: 8 };
const READS_SHOWN = 2;

/** Text from runs and schemas must stay inside its cell. */
export function cell(text: string): string {
  return printable(text.replace(/\s+/g, " ")).replace(/[\\|<]/g, "\\$&");
}

export function table(headings: string[], rows: string[][]): string[] {
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  return [line(headings), `|${"---|".repeat(headings.length)}`, ...rows.map((cells) => line(cells.map(cell))), ""];
}

/** An indented block, which no text inside it can close. */
export function block(lines: string[]): string[] {
  return [...lines.map((line) => `    ${printable(line)}`), ""];
}

function valuesText({ labels }: Field, seen: SeenField | undefined): string {
  if (labels) return `one of ${labels.join(", ")}`;
  const values = [...(seen?.values ?? [])].sort((a, b) => b[1] - a[1]);
  // Values that never repeat are data, and no choice.
  if (values.every(([, count]) => count === 1)) return "";
  return `seen: ${values.map(([value, count]) => `${value} (${count})`).join(", ")}`;
}

function fieldTable(heading: string, declared: Field[], seen: Fields | undefined): string[] {
  const fields = new Map(declared.map((field) => [field.name, field]));
  for (const name of seen?.keys() ?? []) if (!fields.has(name)) fields.set(name, { name });
  if (fields.size === 0) return [];
  // A column's inner fields follow it.
  const byColumn = groupBy(fields.values(), ({ name }) => name.split(".")[0]);
  const rows = [...byColumn.values()].flat().map((field) => {
    const found = seen?.get(field.name);
    return [
      field.name,
      field.type ?? [...(found?.types ?? [])].join(" or ").replace("list or ", "list of "),
      valuesText(field, found),
      field.description ?? "",
    ];
  });
  return table([heading, "Type", "Values", "Meaning"], rows);
}

export function tablesPage(declared: CatalogTable[], seen: Map<string, SeenTable>): string {
  const byName = new Map(declared.map((each) => [each.name, each]));
  const isWritten = (name: string): number => Number(Boolean(seen.get(name)?.writers.size));
  const names = [...new Set([...byName.keys(), ...seen.keys()])].sort((a, b) => isWritten(b) - isWritten(a));
  const sections = names.flatMap((name) => {
    const [known, found] = [byName.get(name), seen.get(name)];
    const key = known?.key ?? found?.key ?? [];
    const facts = [
      known?.description,
      key.length > 0 && `Key: ${key.join(", ")}.`,
      known?.watched === false && "It is not watched, so rules can neither see its changes nor look it up.",
      found?.writers.size ? `Written: ${[...found.writers].sort().join(", ")}.` : "No run wrote to it.",
    ];
    return [
      `## ${cell(name)}\n`,
      `${cell(facts.filter(Boolean).join(" "))}\n`,
      ...fieldTable("Column", known?.columns ?? [], found?.columns),
      ...(found?.samples.length ? block(found.samples.map((row) => valueText(row, EXAMPLE.read))) : []),
    ];
  });
  const preface =
    "A dotted name is a field inside a JSON column, and passes through lists. A `*` stands for keys that are ids. Tables that runs wrote come first.";
  return ["# Tables\n", `${preface}\n`, ...sections].join("\n");
}

export function toolPage(name: string, declared: CatalogTool | undefined, seen: SeenTool | undefined): string {
  const all = [...(seen?.examples.values() ?? [])].sort(
    (a, b) => Number(b.call.ok) - Number(a.call.ok) || b.calls - a.calls,
  );
  const examples = (seen?.wrote ? all : all.slice(0, READS_SHOWN)).flatMap(({ run, call, changes, calls }) => {
    const kind = call.ok ? (changes.length > 0 ? "A write" : "No write") : "A failure";
    return [
      `## ${kind}, as in ${plural(calls, "call")}\n`,
      `From the run ${cell(run)}.\n`,
      ...block(callLines(call, changes, EXAMPLE)),
    ];
  });
  return [
    `# ${cell(name)}\n`,
    ...(declared?.description ? [`${cell(declared.description)}\n`] : []),
    seen ? `${plural(seen.calls, "call")}: ${seen.wrote} wrote, and ${seen.failed} failed.\n` : "No run called it.\n",
    ...fieldTable("Argument", declared?.arguments ?? [], seen?.arguments),
    ...examples,
  ].join("\n");
}
