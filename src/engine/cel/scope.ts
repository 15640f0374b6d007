// Names at compile time (Scope), and their values while a run is judged (Frame).

import type { Json, Row } from "../../lib/json.js";
import type { LookupRequest } from "../../model/evidence.js";

/** What expressions can ask of the run that is being judged. Each answer may throw NotKnown. */
export interface World {
  /** Counts work, and throws once there has been too much. */
  spend(steps: number): void;
  /** The value of a field that an object lacks: null in plain data, not known in a row image. */
  absent(object: Row, field: string): null;
  lookup(request: LookupRequest): Row[];
  /** The rows as the run had left them just before a call. */
  lookupAtCall(request: Omit<LookupRequest, "at">, callId: string): Row[];
  changes(table?: string): Row[];
  calls(): Row[];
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
}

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

  has(name: string): boolean {
    return this.find(name) !== undefined;
  }

  /** Undefined for a name that is unknown or defined by itself. */
  reference(name: string): Expression | undefined {
    const binding = this.find(name);
    if (!binding) return undefined;
    const { scope, index } = binding;
    if (!binding.body) return { evaluate: (frame) => frame.of(scope).values[index] as Json, shape: binding.shape };
    const body = binding.body();
    return body && { evaluate: (frame) => frame.of(scope).remember(index, body), shape: body.shape };
  }

  private find(name: string): Binding | undefined {
    return this.bindings.get(name) ?? this.parent?.find(name);
  }
}

export class Frame {
  private failures: Map<number, unknown> | undefined;

  constructor(
    readonly world: World,
    private readonly scope: Scope,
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
