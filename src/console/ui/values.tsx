// Everything here comes from agents and databases, so it is only ever rendered as text.
import { type ReactNode, useState } from "react";
import type { Json, Row } from "../../lib/json.js";
import { count, isRecord, keyText, moment, relative } from "../lib/format.js";
import { rowPath } from "../lib/location.js";

const SHORT_LENGTH = 400;
const MAX_FIELDS = 40;

export function LongText({ text, limit = SHORT_LENGTH }: { text: string; limit?: number }): ReactNode {
  const [whole, setWhole] = useState(false);
  if (whole || text.length <= limit) return text;
  return (
    <>
      {text.slice(0, limit)}…{" "}
      <button type="button" className="link" onClick={() => setWhole(true)}>
        all {count(text.length)} characters
      </button>
    </>
  );
}

/** Text in a box of bounded height, which the keyboard can scroll. */
export function TextPane({ className, children }: { className?: string; children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must take the focus
    <pre className={className} tabIndex={0}>
      {children}
    </pre>
  );
}

export function Value({ value }: { value: Json | undefined }): ReactNode {
  if (value === undefined) return <span className="value special">not known</span>;
  if (value === null) return <span className="value special">NULL</span>;
  if (typeof value === "string" && value.startsWith("redacted:")) {
    return (
      <span className="value special" title="Equal values have equal hashes">
        {value.slice(0, 15)}…
      </span>
    );
  }
  // Quotes show the space at a text's ends, and that a text is empty.
  const bare = typeof value === "string" && value !== "" && value === value.trim();
  return (
    <bdi className="value">
      <LongText text={bare ? value : JSON.stringify(value)} />
    </bdi>
  );
}

/** An object as a list of its fields. */
export function Fields({ value }: { value: Json }): ReactNode {
  const entries = isRecord(value) ? Object.entries(value) : [];
  if (entries.length === 0 || entries.length > MAX_FIELDS) return <Value value={value} />;
  return (
    <dl className="fields">
      {entries.map(([name, field]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Value value={field} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** A row's name, which leads to its history. Only production keeps one. */
export function RowName({ table, rowKey, scope }: { table: string; rowKey: Row | null; scope: string }): ReactNode {
  const named = rowKey && Object.keys(rowKey).length > 0;
  const name = (
    <>
      <b>{table}</b> {named && keyText(rowKey)}
    </>
  );
  if (!named || scope !== "production") return <code>{name}</code>;
  return (
    <a className="mono" href={rowPath(table, rowKey)} title="Which runs changed this row">
      {name}
    </a>
  );
}

export function When({ time, exact }: { time: string | number | null; exact?: boolean }): ReactNode {
  if (time === null) return <span className="muted">–</span>;
  const date = new Date(time);
  return (
    <time dateTime={date.toISOString()} title={exact ? date.toISOString() : moment(date)}>
      {exact ? moment(date) : relative(date)}
    </time>
  );
}
