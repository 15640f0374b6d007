// Random values of Postgres's types, each in several of the spellings that Postgres reads.
import fc from "fast-check";

export const DEFINITIONS = `
  CREATE EXTENSION citext; CREATE EXTENSION hstore;
  CREATE TYPE level AS ENUM ('low', 'medium', 'high', '10', '9');
  CREATE DOMAIN price AS numeric(10, 2); CREATE DOMAIN email AS citext; CREATE DOMAIN rank AS level;
  CREATE DOMAIN codes AS char(4)[];
  CREATE TYPE pair AS (n numeric, t text);
  CREATE TYPE levels AS RANGE (subtype = level);
  CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`;

/** Draws from few values, so that equal ones meet often. */
export function spellings(seed: number) {
  const stream = fc.sample(fc.noBias(fc.nat(999_999)), { seed, numRuns: 50_000 });
  let at = 0;
  const below = (limit: number) => stream[at++ % stream.length] % limit;
  const pick = (...choices) => choices[below(choices.length)];
  const some = (make, most = 3) => Array.from({ length: below(most + 1) }, make);
  const two = (n) => String(n).padStart(2, "0");
  const anyCase = (text) =>
    pick(
      text,
      text.toUpperCase(),
      text.replace(/[a-z]/, (c) => c.toUpperCase()),
    );

  const integer = (...large) => {
    const n = pick(0, 7, 9, 10, -9, -10, 100, ...large);
    return pick(
      n,
      String(n),
      ` ${n} `,
      String(n).replace(/^(-?)/, (sign) => `${sign || "+"}00`),
    );
  };
  const decimal = (...more) => {
    const n = pick(0, 0.1, 9, 10, 10.1, 10.005, 10.01, -2.5, -2.505, 1250, 1e-7, 16777217);
    return pick(n, String(n), n.toFixed(9), n.toExponential(), ` ${n}`, pick(...more, "NaN", "nan", "-0"));
  };
  const unbounded = () => decimal("Infinity", "-inf", "9007199254740993", "9007199254740992.0", "1e30");
  const money = () => {
    const n = pick(9, 10, 1234.5, 0.005, 0.01, 0, 1000000);
    const text = n.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 3 });
    return pick(String(n), `$${text}`, text, `-$${text}`, `($${text})`, `-${n}`);
  };
  const text = () =>
    anyCase(pick("ab12", "ab12", "a", "", "9", "10", "1.10", "1.1", "é", "z", "😀", "\uffee", "a b", 'a,"b', "null")) +
    pick("", "", " ", "  ");
  const datedText = () => pick(text(), text(), "2025-01-02", "2025-01-02T00:00:00Z", "2025-01-02 01:00+02");
  const date = () => {
    const [y, m, d, name] = pick([2025, 1, 2, "January"], [2024, 2, 29, "Feb"], [1999, 12, 31, "dec"]);
    const iso = `${y}-${two(m)}-${two(d)}`;
    return pick(
      iso,
      iso,
      iso,
      `${y}-${m}-${d}`,
      `${y}/${two(m)}/${d}`,
      `${y}${two(m)}${two(d)}`,
      `${name} ${d}, ${y}`,
      `${d} ${name} ${y}`,
    );
  };
  const clock = () =>
    pick(
      "00:00",
      "09:30",
      "9:30:00",
      "09:30:00.000",
      "09:30:00.5",
      "09:30:00.4999996",
      "09:30:01",
      "11:30",
      "21:30",
      "9:30 PM",
      "12:00 am",
      "23:59:59.9999999",
      "24:00:00",
    );
  const zone = () => pick("Z", "+00", "+00:00", " UTC", "+02", "+02:00", "-0530", " +05:30");
  const farTime = () =>
    pick("infinity", "-infinity", "Infinity", "epoch", "1970-01-01", "0044-03-15 BC", "12025-01-02");
  const timestamp = (offset) => {
    const day = date();
    return pick(
      farTime(),
      day,
      ...[1, 2, 3].map(
        () => `${day}${/^\d+-/.test(day) ? pick("T", " ") : " "}${clock().replace(/ [ap]m/i, "")}${pick("", offset())}`,
      ),
    );
  };
  const interval = () => {
    const n = pick(1, 9, 10, 30, 36, 1.5, -1);
    return pick(
      ...[
        `${n} days`,
        `${n * 24} hours`,
        `P${n}D`,
        `PT${n * 24}H`,
        `${n * 86400}`,
        `@ ${n} day ago`,
        `${n} mons`,
        `${n} weeks`,
      ],
      ...[
        `${n} years`,
        `${n * 12} months`,
        "1-6",
        "1 12:00:00",
        "36:00",
        "-1 days +12:00:00",
        "1h30m",
        "01:30:00.5",
        "P1Y6M",
        "90 min",
      ],
    );
  };
  const uuid = () => {
    const id = `${pick("a0eebc99", "0000000f", "f0eebc99")}-9c0b-4ef8-bb6d-6bb9bd380a1${pick(1, "b")}`;
    return pick(id, id.toUpperCase(), `{${id}}`, id.replaceAll("-", ""));
  };
  const jsonValue = () =>
    pick(
      1,
      10,
      9,
      "b",
      "a",
      ["1.0"],
      ["1"],
      true,
      [],
      [1, "2"],
      [1, 2],
      { a: 1, b: [null] },
      { b: [null], a: 1 },
      { a: "1" },
    );
  const json = () => {
    const value = jsonValue();
    return typeof value === "string"
      ? { sent: JSON.stringify(value), arg: value }
      : pick(value, JSON.stringify(value, null, 1));
  };
  const label = () => pick("low", "medium", "high", "10", "9");
  const quoted = (item) => (item === null ? "NULL" : `"${String(item).replace(/["\\]/g, "\\$&")}"`);
  const array = (item) => () => {
    const one = () => pick(null, item(), item(), item());
    const items = some(one, 2);
    return pick(items, items, `{${items.map(quoted).join(", ")}}`, [[one()], [one()]]);
  };
  const range =
    (...bounds) =>
    () => {
      const [a, b] = [below(bounds.length), below(bounds.length)].sort().map((place) => bounds[place]);
      const bound = (value) => pick(value, value, quoted(value), "");
      return pick("empty", ...[1, 2, 3, 4].map(() => `${pick("[", "(")}${bound(a)},${bound(b)}${pick("]", ")")}`));
    };
  const multi = (one) => () => `{${some(one).join(pick(",", ", "))}}`;
  const [wholes, days] = [range(1, 2, 9, 10), range("-infinity", "2025-01-01", "2025-01-02", "2025-01-03", "infinity")];
  const decimals = range(1, "1.0", 9.5, 10);
  const times = range("2025-01-01", "2025-01-01 09:30", "2025-01-01T09:30:00Z", "infinity");
  const oneOf =
    (...choices) =>
    () =>
      pick(...choices);
  const bits = oneOf("101", "B101", "100", "011");
  const mac = oneOf("08:00:2b:01:02:03", "08-00-2B-01-02-03", "0800.2b01.0203", "08002b010204", "10:00:2b:01:02:03");
  const networks = [
    "10.0.0.0/8",
    "9.0.0.0/8",
    "10.0.0.0/16",
    "10.0.0.1",
    "10.0.0.1/32",
    "::1",
    "0:0:0:0:0:0:0:1",
    "2001:DB8::/32",
    "::ffff:1.2.3.4",
  ];
  const shapes = oneOf("((0,0),(1,1))", "( (0, 0), (1, 1) )", "((0,0),(2,2))", "((1,1),(2,2))");
  const snapshot = oneOf("10:20:", "10:20:11", "9:20:");

  /** The judge must agree with Postgres on these. */
  const common = {
    bool: oneOf(true, false, "t", "TRUE", "yes", "on", "1", "f", "No", "off", 0),
    int2: integer,
    int4: integer,
    int8: () => integer("9007199254740993", "9007199254740992"),
    oid: oneOf(9, "10", " 10", 4000000000),
    xid8: oneOf(9, "10", "18446744073709551615"),
    numeric: unbounded,
    "numeric(10,2)": decimal,
    "numeric(10,0)": decimal,
    float4: unbounded,
    float8: unbounded,
    money,
    text: datedText,
    varchar: datedText,
    "varchar(4)": text,
    "char(8)": text,
    name: text,
    citext: text,
    uuid,
    date: () => pick(date(), timestamp(zone)),
    timestamp: () => timestamp(() => "Z"),
    "timestamp(0)": () => timestamp(() => "Z"),
    timestamptz: () => timestamp(zone),
    "timestamptz(3)": () => timestamp(zone),
    time: () => clock() + pick("", "", "+02"),
    "time(0)": clock,
    timetz: () => clock() + zone().replace(/^Z/, " Z"),
    interval,
    "interval(0)": interval,
    "interval day": interval,
    bytea: oneOf("\\x6162", "ab", "\\x61 62", "\\xFF", "\\xff", "é", "", "\\x00"),
    "bit(3)": bits,
    varbit: () => pick(bits(), "", "1010", "xA", "10"),
    inet: oneOf(...networks, "10.1.0.1/8"),
    cidr: oneOf(...networks),
    macaddr: mac,
    macaddr8: () => pick(mac(), "08:00:2b:ff:fe:01:02:03"),
    pg_lsn: oneOf("0/9", "0/10", "0/a", "0/0A", "1/0"),
    level: label,
    rank: label,
    price: decimal,
    email: text,
    codes: array(oneOf("a", "a ", "B", "abcd")),
    "int4[]": array(oneOf(9, 10, "010")),
    "numeric(10,2)[]": array(oneOf(9, "10.10", 10.1, 10.104)),
    "text[]": array(oneOf("9", "10", "a,b", "NULL", "")),
    "citext[]": array(oneOf("a", "A", "b")),
    "uuid[]": array(uuid),
    "level[]": array(oneOf("low", "high")),
    "money[]": array(oneOf("9", "$10.00", "$1,000")),
    "timestamptz[]": array(oneOf("2025-01-02", "2025-01-02T02:00+02", "infinity")),
    "interval[]": array(oneOf("9 days", "10 days", "240:00")),
    int4range: wholes,
    int8range: wholes,
    numrange: decimals,
    daterange: days,
    tsrange: times,
    tstzrange: times,
    levels: range("low", "medium", "high"),
    int4multirange: multi(wholes),
    int8multirange: multi(wholes),
    nummultirange: multi(decimals),
    datemultirange: multi(days),
    tsmultirange: multi(times),
    tstzmultirange: multi(times),
  };
  /** On these it must agree about equality, and may decline to rank. */
  const unranked = { jsonb: json, json, 'text COLLATE "en-x-icu"': datedText };
  /** On these it may decline. */
  const rare = {
    "text COLLATE caseless": text,
    "timestamp(6)": () => timestamp(zone),
    "date ": oneOf("2025-01-02", "1/2/2025", "2025.002", "J2460678", "2025-01-03"),
    "timestamptz ": oneOf(
      "2025-01-02 12:00 Europe/Paris",
      "2025-01-02 11:00Z",
      "2025-01-02 06:00 EST",
      "2025-01-02 12:00Z",
    ),
    "interval ": oneOf("1.01 years", "1 year", "P0001-00-00T00:00:00", "1:30.5", "90.5 s", "0.0000014 s", "1 us"),
    '"char"': oneOf("a", "ab", "B"),
    "oid ": oneOf(8, 10, "010"),
    xid: oneOf(9, "10"),
    cid: oneOf(9, "10"),
    tid: oneOf("(0,9)", "(0,10)", "(00,10)"),
    point: oneOf("(1,2)", "1,2", "(2,1)"),
    line: oneOf("{1,-1,0}", "{2,-2,0}", "{1,1,0}"),
    lseg: shapes,
    box: shapes,
    path: shapes,
    polygon: shapes,
    circle: oneOf("<(0,0),9>", "<(1,1),9>", "((0,0),10)"),
    tsvector: oneOf("a b", "b a", "c"),
    tsquery: oneOf("a & b", "a&b", "c"),
    xml: oneOf("<a/>", "<a></a>"),
    jsonpath: oneOf("$.a", '$."a"', "$.b"),
    refcursor: oneOf("a", "b"),
    int2vector: oneOf("1 9", "1 10"),
    oidvector: oneOf("1 9", "1 10", "1  10"),
    pg_snapshot: snapshot,
    txid_snapshot: snapshot,
    regclass: oneOf("pg_class", "pg_catalog.pg_class", "pg_type"),
    regtype: oneOf("int4", "integer", "text"),
    hstore: oneOf("a=>1,b=>2", "b=>2, a=>1", "a=>2"),
    pair: oneOf("(1.0,a)", "(1,a)", "(9,a)", "(10,)"),
    "box[]": oneOf("{(1,1),(0,0)}", "{(0,0),(1,1)}", "{(1,1),(0,0);(2,2),(0,0)}"),
  };
  return { common, unranked, rare, below };
}
