// Names at compile time (Scope), and their values while a run is judged (Frame).

import type { Json, Row } from "../../lib/json.js";
import type { Op } from "../../model/change.js";
import type { ColumnType } from "../../model/column-type.js";
import type { LookupRequest } from "../../model/evidence.js";

/** What expressions can ask of the run that is being judged. Each answer may throw NotKnown. */
export interface World {
  /** Counts work, and throws once there has been too much. */
  spend(steps: number): void;
  /** The value of a field that an object lacks: null in plain data, not known in a row image, an error for a typo. */
  absent(object: Row, field: string, computed?: boolean): Json;
  typeOf(table: string, column: string): ColumnType | undefined;
  /** Marks text as a time where columns have types, so that a text column is not compared with its spelling. */
  asTime(value: Json): Json;
  lookup(request: LookupRequest): Row[];
  /** The rows as the run had left them just before a call. */
  lookupAtCall(request: Omit<LookupRequest, "at">, callId: string): Row[];
  /** With `by`, only the changes in which one of those tools had a part, or made that operation. */
  changes(table?: string, by?: { tools: Json[]; op?: Op }): Row[];
  calls(): Row[];
  messages(): Row[];
  run(): Row;
  now(): string;
}

/** What is known of a value before any run, so that names can be checked. */
export type Shape =
  { rowOf: string } | { argsOf: string } | { listOf: Shape } | { fields: Record<string, Shape> } | undefined;

export interface Expression {
  evaluate(frame: Frame): Json;
  shape?: Shape;
  /** The value, where it is the same in every run. */
  literal?: Json;
  /** The column that it reads, where that is known. */
  column?: { table: string; column: string };
  /** The tool whose arguments or result it reads, where that is known. */
  tool?: string;
  /** What it asks the database for, where it is a lookup. */
  sought?(frame: Frame): LookupRequest["where"];
  /** Notes that the rules allow for the fields that it reads to be absent. */
  allowAbsent?(allowance: Allowance): void;
}

/** `tested`: the rules ask whether it is there. `defaulted`: they give a value in its place, which would hide a typo. */
export type Allowance = "tested" | "defaulted";

export interface Definition {
  parameters: Scope;
  arity: number;
  /** Compiles on first use. Gives undefined when it is asked for by itself. */
  body(): Expression | undefined;
}

interface Binding {
  scope: Scope;
  index: number;
  shape?: Shape;
  /** Absent where the value is handed to the frame. */
  body?: Definition["body"];
  /** What the rules allow of a value that is handed to the frame. */
  allowance?: Allowance;
}

export function constant(value: Json): Expression {
  return { evaluate: () => value, literal: value };
}

export function itemShape(shape: Shape): Shape {
  return shape && "listOf" in shape ? shape.listOf : undefined;
}

/** Runs `compile` once, and gives undefined to a call from inside it. */
export function once(compile: () => Expression): Definition["body"] {
  let started = false;
  let compiled: Expression | undefined;
  return () => {
    if (!started) {
      started = true;
      compiled = compile();
    }
    return compiled;
  };
}

export class Scope {
  private readonly bindings = new Map<string, Binding>();

  /** A frame of this scope is handed the values of `given`, in this order. */
  constructor(
    readonly parent?: Scope,
    given: Record<string, Shape> = {},
  ) {
    for (const [name, shape] of Object.entries(given)) {
      this.bindings.set(name, { scope: this, index: this.bindings.size, shape });
    }
  }

  /** Adds a name whose value is worked out when it is first needed. Gives false if the name is taken. */
  define(name: string, body: Definition["body"]): boolean {
    if (this.bindings.has(name)) return false;
    this.bindings.set(name, { scope: this, index: this.bindings.size, body });
    return true;
  }

  names(): string[] {
    return [...this.bindings.keys(), ...(this.parent?.names() ?? [])];
  }

  /** The names of the outermost scope give way to a rule file's own, so they do not count. */
  has(name: string): boolean {
    return this.find(name)?.scope.parent !== undefined;
  }

  /** For each name of this scope, in order. */
  allowances(): (Allowance | undefined)[] {
    return [...this.bindings.values()].map(({ allowance }) => allowance);
  }

  /** Undefined for a name that is unknown or defined by itself. */
  reference(name: string): Expression | undefined {
    const binding = this.find(name);
    if (!binding) return undefined;
    const { scope, index } = binding;
    if (!binding.body) {
      const allowAbsent = (allowance: Allowance): void => {
        if (binding.allowance !== "tested") binding.allowance = allowance;
      };
      return { evaluate: (frame) => frame.of(scope).values[index] as Json, shape: binding.shape, allowAbsent };
    }
    const body = binding.body();
    if (!body) return undefined;
    const { shape, column, tool, sought, allowAbsent } = body;
    // The outermost scope has no frame.
    if (!scope.parent) return body;
    const evaluate = (frame: Frame): Json => frame.of(scope).remember(index, body);
    return { evaluate, shape, column, tool, sought, allowAbsent };
  }

  private find(name: string): Binding | undefined {
    return this.bindings.get(name) ?? this.parent?.find(name);
  }
}

export class Frame {
  private failures: Map<number, unknown> | undefined;

  constructor(
    readonly world: World,
    readonly scope: Scope,
    private readonly parent?: Frame,
    readonly values: (Json | undefined)[] = [],
  ) {}

  enter(scope: Scope, ...values: Json[]): Frame {
    return new Frame(this.world, scope, this, values);
  }

  of(scope: Scope): Frame {
    let frame: Frame = this;
    while (frame.scope !== scope) frame = frame.parent as Frame;
    return frame;
  }

  remember(index: number, body: Expression): Json {
    const known = this.values[index];
    if (known !== undefined) return known;
    if (this.failures?.has(index)) throw this.failures.get(index);
    try {
      const value = body.evaluate(this);
      this.values[index] = value;
      return value;
    } catch (error) {
      this.failures ??= new Map();
      this.failures.set(index, error);
      throw error;
    }
  }
}
