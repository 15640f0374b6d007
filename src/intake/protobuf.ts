// Reads an export request of spans or logs field by field: that skips what is not needed without copying it,
// and lets one broken span be passed over. Field numbers are those of OTLP's trace.proto and logs.proto.
import protobuf from "protobufjs/minimal.js";
import { Budget, TOO_MANY_ITEMS } from "../engine/results/budget.js";
import { InputError, messageOf } from "../lib/errors.js";
import { exactNumber, type Json } from "../lib/json.js";
import {
  type Attributes,
  emptySpan,
  isUnread,
  LOG_BODY,
  type RawSpan,
  type Signal,
  type SpanEvent,
  type SpanSink,
  STATUS_ERROR,
} from "./raw-span.js";
import type { IntakeSettings } from "./settings.js";

const varint = (field: number): number => field << 3;
const fixed64 = (field: number): number => (field << 3) | 1;
const sized = (field: number): number => (field << 3) | 2;

export function decodeProtobuf(
  body: Buffer,
  settings: IntakeSettings,
  sink: SpanSink,
  signal: Signal = "traces",
): void {
  const { maxDepth } = settings;
  const reader = protobuf.Reader.create(body);
  /** The items that the attribute being read may still have. Below zero, the rest of it is skipped. */
  let room = 0;

  /** Reads a field's length, and gives the offset of its end. */
  function endOfField(limit: number): number {
    const end = reader.uint32() + reader.pos;
    if (end > limit) throw new RangeError("a field runs past the end of its message");
    return end;
  }

  function text(limit: number, encoding: BufferEncoding = "utf8"): string {
    const end = endOfField(limit);
    const value = body.toString(encoding, reader.pos, end);
    reader.pos = end;
    return value;
  }

  function skip(tag: number): void {
    if (tag < 8 || (tag & 7) === 3) throw new RangeError(`${tag} is not a field's tag`);
    reader.skipType(tag & 7);
  }

  /** Visits every field of one number in the message that ends at `end`. */
  function each(field: number, end: number, visit: (end: number) => void): void {
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag !== sized(field)) {
        skip(tag);
        continue;
      }
      const fieldEnd = endOfField(end);
      visit(fieldEnd);
      reader.pos = fieldEnd;
    }
  }

  function anyValue(end: number, depth: number): Json {
    if (depth > maxDepth) throw new InputError(`an attribute nests deeper than ${maxDepth} levels`);
    let value: Json = null;
    while (reader.pos < end && room >= 0) {
      const tag = reader.uint32();
      if (tag === sized(1)) value = text(end);
      else if (tag === varint(2)) value = reader.bool();
      else if (tag === varint(3)) value = exactNumber(reader.int64().toString());
      else if (tag === fixed64(4)) {
        const double = reader.double();
        value = Number.isFinite(double) ? double : String(double);
      } else if (tag === sized(5)) {
        const list: Json[] = [];
        each(1, endOfField(end), (itemEnd) => --room >= 0 && list.push(anyValue(itemEnd, depth + 1)));
        value = list;
      } else if (tag === sized(6)) {
        const fields: [string, Json][] = [];
        each(1, endOfField(end), (itemEnd) => --room >= 0 && fields.push(keyValue(itemEnd, depth + 1)));
        value = Object.fromEntries(fields);
      } else if (tag === sized(7)) value = text(end, "base64");
      else skip(tag);
    }
    return value;
  }

  function keyValue(end: number, depth: number): [string, Json] {
    let key = "";
    let value: Json = null;
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === sized(1)) key = text(end);
      else if (tag === sized(2) && !(depth === 0 && isUnread(key, settings.messages))) {
        const valueEnd = endOfField(end);
        value = anyValue(valueEnd, depth);
        reader.pos = valueEnd;
      } else skip(tag);
    }
    return [key, value];
  }

  /** With `name`, the field is a bare value. */
  function attribute(end: number, into: Attributes, budget: Budget, name?: string): void {
    budget.countEntry();
    room = budget.room;
    const [key, value] = name === undefined ? keyValue(end, 0) : [name, anyValue(end, 0)];
    if (room >= 0) budget.spent += budget.room - room;
    if (value !== null) into.set(key, room < 0 ? TOO_MANY_ITEMS : value);
  }

  function event(end: number, budget: Budget): SpanEvent {
    budget.countEntry();
    const read: SpanEvent = { name: "", attributes: new Map() };
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === sized(2)) read.name = text(end);
      else if (tag === sized(3)) attribute(endOfField(end), read.attributes, budget);
      else skip(tag);
    }
    return read;
  }

  function timeMs(): number {
    return (reader.fixed32() + reader.fixed32() * 2 ** 32) / 1e6;
  }

  function status(end: number, span: RawSpan): void {
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === sized(2)) span.message = text(end);
      else if (tag === varint(3)) span.failed = reader.int32() === STATUS_ERROR;
      else skip(tag);
    }
  }

  function readSpan(end: number, scope: string, resource: Attributes): RawSpan {
    const span = emptySpan(new Budget(settings), scope, resource);
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === sized(9)) attribute(endOfField(end), span.attributes, span.budget);
      else if (tag === sized(1)) span.traceId = text(end, "hex");
      else if (tag === sized(2)) span.spanId = text(end, "hex");
      else if (tag === sized(4)) span.parentId = text(end, "hex");
      else if (tag === sized(5)) span.name = text(end);
      else if (tag === varint(6)) span.kind = reader.int32();
      else if (tag === fixed64(7)) span.startMs = timeMs();
      else if (tag === fixed64(8)) span.endMs = timeMs();
      else if (tag === sized(11)) span.events.push(event(endOfField(end), span.budget));
      else if (tag === sized(15)) status(endOfField(end), span);
      else skip(tag);
    }
    if (reader.pos > end) throw new RangeError("a field runs past the end of its span");
    return span;
  }

  function readLogRecord(end: number, scope: string, resource: Attributes): RawSpan {
    const record = emptySpan(new Budget(settings), scope, resource);
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === sized(6)) attribute(endOfField(end), record.attributes, record.budget);
      else if (tag === sized(5)) {
        const bodyEnd = endOfField(end);
        attribute(bodyEnd, record.attributes, record.budget, LOG_BODY);
        reader.pos = bodyEnd;
      } else if (tag === sized(9)) record.traceId = text(end, "hex");
      else if (tag === sized(10)) record.parentId = text(end, "hex");
      else if (tag === sized(12)) record.name = text(end);
      else if (tag === fixed64(1)) record.startMs = timeMs();
      else if (tag === fixed64(11)) record.endMs = timeMs();
      else skip(tag);
    }
    if (reader.pos > end) throw new RangeError("a field runs past the end of its log record");
    return record;
  }

  function spanOrReason(end: number, scope: string, resource: Attributes): RawSpan | string {
    try {
      return (signal === "logs" ? readLogRecord : readSpan)(end, scope, resource);
    } catch (error) {
      if (error instanceof InputError) throw error;
      return `it cannot be read as protobuf: ${messageOf(error)}`;
    }
  }

  /** Fields come in any order, so a message's header, field 1, is read in a pass of its own. */
  function header(end: number, visit: (end: number) => void): void {
    const start = reader.pos;
    each(1, end, visit);
    reader.pos = start;
  }

  try {
    each(1, body.length, (resourceEnd) => {
      const resource: Attributes = new Map();
      const budget = new Budget(settings);
      header(resourceEnd, (end) => each(1, end, (itemEnd) => attribute(itemEnd, resource, budget)));
      each(2, resourceEnd, (scopeEnd) => {
        let scope = "";
        header(scopeEnd, (end) =>
          each(1, end, (nameEnd) => {
            scope = body.toString("utf8", reader.pos, nameEnd);
          }),
        );
        each(2, scopeEnd, (end) => sink(spanOrReason(end, scope, resource)));
      });
    });
  } catch (cause) {
    if (cause instanceof InputError) throw cause;
    throw new InputError(`the body is not OTLP protobuf: ${messageOf(cause)}`, { cause });
  }
}
