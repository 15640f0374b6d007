// The shape of a rule file. The descriptions show in editors, by way of `writewatch rules schema`.
import { z } from "zod";
import { Json } from "../../lib/json.js";
import { Duration } from "../../lib/time.js";
import { FindingKind, Severity } from "../../model/verdict.js";

const Name = z.string().regex(/^[A-Za-z_]\w*$/, "expected a name of letters, digits and _");
const Id = z
  .string()
  .regex(/^[\w][\w.:-]*$/, "expected an id of letters, digits and . : _ -")
  .max(200);
const Text = z.string().min(1);
const Names = z.union([Text, z.array(Text).min(1)]);
const Scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const Condition = z.union([Text, z.boolean()]);

/** Text is an expression. A list holds literal values. */
const Term = z.union([...Scalar.options, z.array(Json)]).meta({ id: "term" });
export type Term = z.infer<typeof Term>;

const Where = z.record(z.string(), Term).describe("Column to value. A list means any of its values.");

export interface ValueForm {
  value?: Json;
  one?: string;
  all?: string;
  where?: Record<string, Term>;
  at?: "start" | "end" | "call";
  decide?: { when?: string | boolean; then?: Value; else?: Value }[];
  let?: Record<string, Value>;
  return?: Value;
}
export type Value = Term | ValueForm;

const Value: z.ZodType<Value> = z
  .lazy(() =>
    z.union([
      ...Term.options,
      z
        .strictObject({
          value: Json.describe("Literal data."),
          one: Text.describe("Looks up one row of this table, or null."),
          all: Text.describe("Looks up a list of this table's rows."),
          where: Where,
          at: z.enum(["start", "end", "call"]).describe("When the rows are read. The default is the run's end."),
          decide: z
            // biome-ignore lint/suspicious/noThenProperty: a keyword of the language, and never a function.
            .array(z.strictObject({ when: Condition, then: Value, else: Value }).partial())
            .describe("The first row whose `when` holds gives the value."),
          let: z.record(Name, Value),
          return: Value,
        })
        .partial(),
    ]),
  )
  .meta({ id: "value" });

const Let = z.record(Name, Value).describe("Named values. Each is worked out when it is first needed.");

const MatcherForm = z
  .strictObject({
    when: Condition,
    equals: Term,
    oneOf: Term,
    noneOf: Term,
    sameItems: Term.describe("The same list, in any order."),
    atLeast: Term,
    atMost: Term,
    near: Term,
    nearOneOf: Term.describe("Near any value of this list."),
    tolerance: z.number().min(0).describe("How far from `near` or `nearOneOf` is still right. The default is 0.01."),
  })
  .partial();
export type MatcherForm = z.infer<typeof MatcherForm>;

const Expect = z.record(z.string(), z.union([...Term.options, MatcherForm])).meta({
  id: "expect",
  description: "Column, or path into a JSON column, to expression, to a list of allowed literals, or to a comparison.",
});
export type Expect = z.infer<typeof Expect>;

const Label = z
  .strictObject({
    severity: Severity.describe("A warning is recorded, and does not fail the run. The default is error."),
    shadow: z.boolean().describe("On evaluation: findings are recorded, and have no say in the verdict."),
    runbook: z.url({ protocol: /^https?$/ }).describe("A link for the person on call."),
    block: z
      .union([z.boolean(), z.literal("shadow")])
      .describe("Whether the gate stops a call that breaks it. By default contracts do, and policies do not."),
  })
  .partial();
export type Label = z.infer<typeof Label>;

const Check = Label.extend({
  when: Condition,
  expect: Expect,
  of: Text.describe("The row or map whose columns `expect` names."),
  require: Condition.describe("Must be true."),
  forbid: Condition.describe("Must be false."),
  message: Text.describe("What is wrong, for the person on call. It may hold expressions."),
  kind: FindingKind,
  table: Text.describe("The table that a finding names."),
  column: Text.describe("The column that a finding of `require` or `forbid` names."),
})
  .partial()
  .extend({ id: Id })
  .meta({ id: "check" });
export type Check = z.infer<typeof Check>;

const DefaultMessage = Text.describe("The message of each of its checks that has none.");

const Write = z
  .strictObject({
    insert: Text,
    update: Text,
    upsert: Text,
    delete: Text,
    when: Condition,
    forEach: Term.describe("One such write for each item of this list."),
    as: Name,
    where: Where,
    expect: Expect,
    copy: z
      .union([Text, z.record(z.string(), Text)])
      .describe("A map whose entries must stand in the columns of the same name, or such maps by JSON path."),
    mayChange: z
      .union([z.literal("any"), z.array(Text)])
      .describe("Other columns or JSON paths that an update may change."),
    optional: z.boolean().describe("The write may be left out."),
    many: z.boolean().describe("It may touch more than one row."),
    allowNoop: z.boolean().describe("No write is needed if the row is already as promised."),
  })
  .partial()
  .meta({ id: "write" });
export type Write = z.infer<typeof Write>;

const Terms = z
  .strictObject({
    let: Let,
    writes: z.array(Write).describe("What a call that succeeds must and may write. All else is forbidden."),
    checks: z.array(Check),
    message: DefaultMessage,
  })
  .partial();

const Case = Terms.extend({
  when: Condition,
  unchecked: z.literal(true).describe("The contract says nothing of such calls."),
}).partial();
export type Case = z.infer<typeof Case>;

const Contract = Terms.extend({
  ...Label.shape,
  id: Id,
  cases: z.array(Case).describe("The first whose `when` holds also applies."),
  onError: z.array(Write).describe("What a call that fails may write."),
  within: Duration.describe("How long after the call its writes may be committed."),
}).partial();
export type Contract = z.infer<typeof Contract>;

const Op = z.enum(["insert", "update", "delete"]);

const Policy = Label.extend({
  for: Text.describe("Once for each row of this table that the run changed."),
  on: z.union([Op, z.array(Op).min(1)]).describe("The default is insert and update."),
  forCalls: Names.describe("Once for each successful call of these tools."),
  forEach: Term.describe("Once for each item of this list."),
  as: Name,
  when: Condition,
  let: Let,
  message: DefaultMessage,
})
  .partial()
  .extend({ checks: z.array(Check).min(1) });
export type Policy = z.infer<typeof Policy>;

const Approval = Label.pick({ shadow: true, runbook: true })
  .extend({
    for: Text.describe("Asked of each row of this table that the call wrote. It may hold *."),
    on: z.union([Op, z.array(Op).min(1)]).describe("The default is all three."),
    forCalls: Names.describe("Only for calls of these tools."),
    let: Let,
    when: Condition,
    message: Text.describe("Why approval is needed, for the approver. It may hold expressions."),
  })
  .partial()
  .extend({ id: Id });
export type Approval = z.infer<typeof Approval>;

const Code = z.union([Text, z.int()]);

const ErrorEntry = z
  .strictObject({
    tools: Names,
    code: z.union([Code, z.array(Code).min(1)]).describe("A SQLSTATE, HTTP status, MCP code or name. It may hold *."),
    matches: Text.describe("A regular expression (RE2) that the error's text holds."),
    advice: Text.describe("What the model should do about it."),
  })
  .partial()
  .extend({ class: z.enum(["recoverable", "final"]) });
export type ErrorEntry = z.infer<typeof ErrorEntry>;

const Raised = Label.omit({ block: true });

const BuiltIns = z
  .strictObject({
    "final-error-retried": Raised,
    "retry-loop": Raised.extend({ tries: z.int().min(2).optional().describe("How many failed tries make a loop.") }),
    "error-dropped": Raised,
  })
  .partial();
export type BuiltIns = z.infer<typeof BuiltIns>;

const Table = z
  .strictObject({
    name: Text.describe("The table's real name, if the key is a short one."),
    ignore: z
      .union([z.literal(true), z.array(Text)])
      .describe("Columns or JSON paths that may change freely, or true for the table. They may hold *."),
    unordered: z.array(Text).describe("List columns whose order does not matter."),
  })
  .partial();

export const RuleDocument = Label.extend({
  include: Names.describe("Files or folders of shared rules, relative to this file."),
  agents: Names.describe("This file's rules hold for these agents only. Its tables, values and functions are shared."),
  now: Text.describe("Pins the time that rules see."),
  tables: z.record(z.string(), z.union([Text, Table])),
  readOnly: Names.describe("Tools that never write."),
  let: Let,
  functions: z.record(z.string(), Value).describe("Each key is a signature, such as fee(tier, amount)."),
  contracts: z.record(z.string(), Contract).describe("By tool."),
  policies: z.array(Policy),
  approvals: z.array(Approval).describe("Gated calls that wait for a person."),
  errors: z.array(ErrorEntry).describe("The first entry that fits a tool's error gives its class."),
  builtins: BuiltIns.describe("Settings of the built-in rules on tool errors."),
}).partial();
export type RuleDocument = z.infer<typeof RuleDocument>;

export function listOf<T>(value: T | T[] | undefined): T[] {
  return value === undefined ? [] : Array.isArray(value) ? value : [value];
}
