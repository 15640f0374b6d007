// Types that are strings of bits: booleans, UUIDs, bytes, and network addresses.
import type { Json } from "../../lib/json.js";
import { type Kind, order, type Reading, spelling } from "./kind.js";

/** A type whose values can each be written as one text that sorts as they do. */
function sortable(name: string, read: (value: NonNullable<Json>) => Reading<string>): Kind<string> {
  return { name, family: "other", read, key: String, compare: order };
}

function readBoolean(value: NonNullable<Json>): Reading<string> {
  const text = spelling(value).toLowerCase();
  if (/^(t(r(ue?)?)?|y(es?)?|on|1)$/.test(text)) return "1";
  return /^(f(a(l(se?)?)?)?|no?|off?|0)$/.test(text) ? "0" : null;
}

function readUuid(value: NonNullable<Json>): Reading<string> {
  const text = spelling(value).replace(/^\{(.*)\}$/, "$1");
  return /^([\da-f]{4}-?){7}[\da-f]{4}$/i.test(text) ? text.replaceAll("-", "").toLowerCase() : null;
}

function readBytes(value: NonNullable<Json>): Reading<string> {
  if (typeof value === "object") return undefined;
  const text = String(value);
  if (!text.startsWith("\\x")) return text.includes("\\") ? undefined : Buffer.from(text).toString("hex");
  const digits = text.slice(2).replace(/\s/g, "").toLowerCase();
  return /[^\da-f]/.test(digits) || digits.length % 2 ? null : digits;
}

function bitsOf(digits: string, base: number, width: number): string {
  return Number.parseInt(digits, base).toString(2).padStart(width, "0");
}

function readBits(value: NonNullable<Json>): Reading<string> {
  if (typeof value === "object") return null;
  const [, bits, hex] = /^(?:b?([01]*)|x([\da-f]*))$/i.exec(String(value)) ?? [];
  return bits ?? hex?.replace(/./g, (digit) => bitsOf(digit, 16, 4)) ?? null;
}

function readMac(value: NonNullable<Json>, bytes: number): Reading<string> {
  const text = spelling(value).toLowerCase();
  if (!/^([\da-f]{2}[:.-]?){5,7}[\da-f]{2}$/.test(text)) return undefined;
  const digits = text.replace(/[:.-]/g, "");
  if (digits.length === 12 && bytes === 8) return `${digits.slice(0, 6)}fffe${digits.slice(6)}`;
  return digits.length === bytes * 2 ? digits : undefined;
}

function readLsn(value: NonNullable<Json>): Reading<string> {
  const halves = /^([\da-f]{1,8})\/([\da-f]{1,8})$/i.exec(spelling(value))?.slice(1);
  return halves?.map((half) => bitsOf(half, 16, 32)).join("") ?? null;
}

interface Address {
  bits: string;
  prefix: number;
}

function ipv4Bits(text: string): string | undefined {
  if (!/^(\d{1,3}\.){3}\d{1,3}$/.test(text)) return undefined;
  const bits = text.replace(/(\d+)\.?/g, (_, octet) => bitsOf(octet, 10, 8));
  return bits.length === 32 ? bits : undefined;
}

function ipv6Bits(text: string): string | undefined {
  const groupBits = (group: string): string =>
    /^[\da-f]{1,4}$/i.test(group) ? bitsOf(group, 16, 16) : (ipv4Bits(group) ?? "?");
  const [head = "", tail, more] = text
    .split("::")
    .map((half) => (half === "" ? "" : half.split(":").map(groupBits).join("")));
  const bits = tail === undefined ? head : head.padEnd(128 - tail.length, "0") + tail;
  return more === undefined && /^[01]{128}$/.test(bits) ? bits : undefined;
}

function addressKind(name: string): Kind<Address> {
  return {
    name,
    family: "other",
    read(value) {
      const [, host = "", prefix] = /^([^/]{1,50})(?:\/(\d{1,3}))?$/.exec(spelling(value)) ?? [];
      const bits = host.includes(":") ? ipv6Bits(host) : ipv4Bits(host);
      if (!bits) return /\d/.test(spelling(value)) ? undefined : null;
      return { bits, prefix: Number(prefix ?? bits.length) };
    },
    key: ({ bits, prefix }) => `${bits}/${prefix}`,
    compare(a, b) {
      const shared = Math.min(a.prefix, b.prefix);
      return (
        a.bits.length - b.bits.length ||
        order(a.bits.slice(0, shared), b.bits.slice(0, shared)) ||
        a.prefix - b.prefix ||
        order(a.bits, b.bits)
      );
    },
  };
}

export const CODE_KINDS: Kind[] = [
  sortable("bool", readBoolean),
  sortable("uuid", readUuid),
  sortable("bytea", readBytes),
  sortable("bit", readBits),
  sortable("varbit", readBits),
  sortable("macaddr", (value) => readMac(value, 6)),
  sortable("macaddr8", (value) => readMac(value, 8)),
  sortable("pg_lsn", readLsn),
  addressKind("inet"),
  addressKind("cidr"),
];
