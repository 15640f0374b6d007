// Reads an ExportTraceServiceRequest field by field: that skips what is not needed without copying it,
// and lets one broken span be passed over. Field numbers are those of opentelemetry/proto/trace/v1/trace.proto.
import protobuf from "protobufjs/minimal.js";
import { InputError, messageOf } from "../lib/errors.js";
import { exactNumber, type Json } from "../lib/json.js";
import { type Attributes, isUnread, type RawSpan, type SpanSink, STATUS_ERROR, textOf } from "./raw-span.js";

const varint = (field: number): number => field << 3;
const fixed64 = (field: number): number => (field << 3) | 1;
const sized = (field: number): number => (field << 3) | 2;

export function decodeProtobuf(body: Buffer, maxDepth: number, sink: SpanSink): void {
  const reader = protobuf.Reader.create(body);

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
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === sized(1)) value = text(end);
      else if (tag === varint(2)) value = reader.bool();
      else if (tag === varint(3)) value = exactNumber(reader.int64().toString());
      else if (tag === fixed64(4)) {
        const double = reader.double();
        value = Number.isFinite(double) ? double : String(double);
      } else if (tag === sized(5)) {
        const list: Json[] = [];
        each(1, endOfField(end), (itemEnd) => list.push(anyValue(itemEnd, depth + 1)));
        value = list;
      } else if (tag === sized(6)) value = Object.fromEntries(keyValues(1, endOfField(end), depth + 1));
      else if (tag === sized(7)) value = text(end, "base64");
      else skip(tag);
    }
    return value;
  }

  function keyValue(end: number, depth: number, into: Attributes): void {
    let key = "";
    let value: Json = null;
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === sized(1)) key = text(end);
      else if (tag === sized(2) && !(depth === 0 && isUnread(key))) value = anyValue(endOfField(end), depth);
      else skip(tag);
    }
    if (value !== null || depth > 0) into.set(key, value);
  }

  function keyValues(field: number, end: number, depth = 0): Attributes {
    const attributes: Attributes = new Map();
    each(field, end, (itemEnd) => keyValue(itemEnd, depth, attributes));
    return attributes;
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
    const span: RawSpan = {
      traceId: "",
      spanId: "",
      parentId: "",
      name: "",
      kind: 0,
      startMs: 0,
      endMs: 0,
      failed: false,
      message: "",
      attributes: new Map(),
      scope,
      resource,
    };
    let exception = "";
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === sized(9)) keyValue(endOfField(end), 0, span.attributes);
      else if (tag === sized(1)) span.traceId = text(end, "hex");
      else if (tag === sized(2)) span.spanId = text(end, "hex");
      else if (tag === sized(4)) span.parentId = text(end, "hex");
      else if (tag === sized(5)) span.name = text(end);
      else if (tag === varint(6)) span.kind = reader.int32();
      else if (tag === fixed64(7)) span.startMs = timeMs();
      else if (tag === fixed64(8)) span.endMs = timeMs();
      else if (tag === sized(11)) exception = textOf(keyValues(3, endOfField(end)), "exception.message") ?? exception;
      else if (tag === sized(15)) status(endOfField(end), span);
      else skip(tag);
    }
    if (reader.pos > end) throw new RangeError("a field runs past the end of its span");
    span.message ||= exception;
    return span;
  }

  function spanOrReason(end: number, scope: string, resource: Attributes): RawSpan | string {
    try {
      return readSpan(end, scope, resource);
    } catch (error) {
      if (error instanceof InputError) throw error;
      return `it is not valid protobuf: ${messageOf(error)}`;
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
      let resource: Attributes = new Map();
      header(resourceEnd, (end) => {
        resource = keyValues(1, end);
      });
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
