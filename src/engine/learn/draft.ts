// Drafts a rule file from traffic, with the support for each line as a comment.

import { Document, isMap, isNode, isScalar, type Node, visit, YAMLMap } from "yaml";
import { groupBy } from "../../lib/group.js";
import type { Json } from "../../lib/json.js";
import { plural } from "../judge/wording.js";
import { ACTION_ARGUMENTS, isIdentifier } from "../stock/names.js";
import { isUsual } from "./columns.js";
import type { Observation } from "./traffic.js";
import { type DraftWrite, draftWrites } from "./writes.js";

const MAX_CASES = 12;
/** An argument must repeat this often, on average, to pass for a choice of action. */
const CALLS_PER_CASE = 3;
const HEADING = ` Drafted by \`writewatch rules suggest\`. It says what the tools were seen to do, not what they should do.
 Review it, above all the lines with little support. To put it on trial first, add \`shadow: true\`.`;

const LEARNED_HEADING = ` Learned from traffic. It says what the tool was seen to do, not what it should do.
 Review it. As a written rule it fails runs; to put it on trial first, add \`shadow: true\`.`;
/** A learned contract judges runs unreviewed, so it leaves an action alone until it has seen this many calls. */
const CALLS_PER_LEARNED_CASE = 10;

export interface DraftOptions {
  /** By table, the columns that may change freely. */
  ignored?: Map<string, string[]>;
  /** Nobody will review it before it is used. */
  learned?: boolean;
  agent?: string;
}

export function draftRules(byTool: Map<string, Observation[]>, options: DraftOptions = {}): string {
  const { ignored = new Map<string, string[]>(), learned, agent } = options;
  const document = new Document({});
  document.commentBefore = learned ? LEARNED_HEADING : HEADING;
  if (agent) document.set("agents", document.createNode([agent]));
  if (ignored.size > 0)
    document.set("tables", document.createNode(new Map([...ignored].map(([table, ignore]) => [table, { ignore }]))));
  const contracts = new YAMLMap();
  for (const [tool, calls] of [...byTool].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const termsOf = (some: Observation[], when?: string): Node => {
      const writes = draftWrites(some, ignored).map((draft) => writeNode(document, draft, some.length));
      const node = document.createNode({ when, writes });
      node.commentBefore = ` Seen in ${plural(some.length, "call")}.`;
      return node;
    };
    const cases = splitByArgument(calls);
    const known = [...(cases ?? [])].filter(([, some]) => !learned || some.length >= CALLS_PER_LEARNED_CASE);
    const contract = cases
      ? document.createNode({ cases: [...known.map(([when, some]) => termsOf(some, when)), { unchecked: true }] })
      : termsOf(calls);
    contracts.set(tool, contract);
  }
  document.set("contracts", contracts);
  visit(document, {
    Seq(_, list) {
      list.flow = !list.items.some(isMap);
    },
  });
  return document.toString({ lineWidth: 120, flowCollectionPadding: false });
}

function writeNode(document: Document, { write, calls, links }: DraftWrite, outOf: number): Node {
  const node = document.createNode(write, { aliasDuplicateObjects: false });
  const first = (node as YAMLMap).items[0]?.value;
  if (isScalar(first)) first.comment = ` in ${calls} of ${plural(outOf, "call")}`;
  for (const [column, link] of links) {
    const entry = (node as YAMLMap).getIn(["where", column], true) ?? (node as YAMLMap).getIn(["expect", column], true);
    if (isMap(entry)) entry.flow = true;
    if (isNode(entry)) entry.comment = ` ${link.support} of ${link.outOf}`;
  }
  return node;
}

/** The calls by the value of the argument that best tells which tables they write, if one does. */
function splitByArgument(calls: Observation[]): Map<string, Observation[]> | undefined {
  const paths = [...(calls[0]?.values.keys() ?? [])].filter((path) => /^args\.\w+$/.test(path) && !isIdentifier(path));
  let best = { doubt: doubtOf(calls), groups: undefined as Map<string, Observation[]> | undefined };
  for (const path of paths) {
    const values = calls.map((call) => call.values.get(path) ?? null);
    // Only a word can be a choice. Anything else is some caller's own, and must not end up in a contract.
    const isChoice = (value: Json): boolean =>
      typeof value === "boolean" || (typeof value === "string" && /^[A-Za-z][\w.-]{0,59}$/.test(value));
    if (!values.every(isChoice)) continue;
    const groups = groupBy(calls, (call) => `${path} == ${JSON.stringify(call.values.get(path))}`);
    if (groups.size > MAX_CASES) continue;
    // An argument that names a table or an action is a choice even if only one has been seen so far.
    if (ACTION_ARGUMENTS.includes(path.slice("args.".length))) return groups;
    if (groups.size * CALLS_PER_CASE > calls.length) continue;
    const doubt = [...groups.values()].reduce((sum, group) => sum + doubtOf(group), 0);
    if (doubt < best.doubt / 2) best = { doubt, groups };
  }
  return best.groups;
}

/** How many calls do not write the tables that most of them do. */
function doubtOf(calls: Observation[]): number {
  const counts = new Map<string, number>();
  for (const { changes } of calls) {
    const tables = JSON.stringify([...new Set(changes.map(({ table }) => table))].sort());
    counts.set(tables, (counts.get(tables) ?? 0) + 1);
  }
  const most = Math.max(...counts.values());
  return isUsual(most, calls.length) ? 0 : calls.length - most;
}
