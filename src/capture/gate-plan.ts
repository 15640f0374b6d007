// The steps that give a source's tables the gate's trigger, or take it away. Sources of one database share the gate.
import { createHash } from "node:crypto";
import { groupBy } from "../lib/group.js";
import { GATE_SCHEMA as OWN } from "../model/gate.js";
import type { Sql } from "../store/db.js";
import { type Catalog, type Relation, sqlName } from "./catalog.js";
import { GATE_OBJECTS, gateTriggerSql } from "./gate-sql.js";
import { quoteName, quoteText } from "./names.js";
import type { Watch } from "./settings.js";
import { type Step, step } from "./setup-plan.js";

/** The comment on the schema, which tells whether its functions are this release's. */
const VERSION = `Writewatch's gate ${createHash("sha256").update(GATE_OBJECTS.join()).digest("hex").slice(0, 16)}`;

interface Trigger {
  relation: number;
  name: string;
  always: boolean;
  /** It comes of its partitioned table's. */
  inherited: boolean;
}

const INSTALLED = `
  SELECT obj_description(n.oid, 'pg_namespace') AS version, (
    SELECT coalesce(json_agg(json_build_object('relation', tgrelid::int8, 'name', tgname, 'always', tgenabled = 'A',
      'inherited', tgparentid <> 0)), '[]')
    FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE pronamespace = n.oid) AS triggers
  FROM pg_namespace n WHERE nspname = '${OWN}'`;
const SOURCES = `SELECT name, to_json(tables::oid[]::int8[]) AS tables FROM ${OWN}.sources`;

export async function planGate(owner: Sql, watch: Watch, catalog: Catalog, wanted: boolean): Promise<Step[]> {
  const [installed] = await owner.query<{ version: string | null; triggers: Trigger[] }>(INSTALLED);
  if (!installed && !wanted) return [];
  const sources = installed ? await owner.query<{ name: string; tables: number[] }>(SOURCES) : [];
  const noted = sources.find(({ name }) => name === watch.name);
  const others = sources.filter((source) => source !== noted);
  if (!wanted && !noted && others.length > 0) return [];

  const tables = [...catalog.tables.values()];
  const own = tables.filter(({ selected }) => wanted && selected).map(({ root }) => root);
  const gated = new Set([...own.map(({ oid }) => oid), ...others.flatMap((source) => source.tables)]);
  const triggers = groupBy(installed?.triggers ?? [], ({ relation }) => relation);
  // Partitions come first, so that none has two triggers once its table has got one.
  const ofTables = tables.flatMap(({ root, relations }) =>
    [...relations.filter((relation) => relation !== root), root].map((relation) => {
      const needs = gated.has(root.oid);
      const statements = triggerSql(relation, triggers.get(relation.oid) ?? [], needs);
      return step(watch, `${needs ? "Gate" : "Stop gating"} ${sqlName(relation)}`, statements, relation);
    }),
  );

  const forget = `DELETE FROM ${OWN}.sources WHERE name = ${quoteText(watch.name)};`;
  const names = own.map((root) => quoteText(sqlName(root)));
  const note = `INSERT INTO ${OWN}.sources VALUES (${quoteText(watch.name)}, ARRAY[${names.join(", ")}]::regclass[]);`;
  const isNoted = noted?.tables.join() === own.map(({ oid }) => oid).join();
  const first = [
    ...(installed?.version === VERSION ? [] : [...GATE_OBJECTS, `COMMENT ON SCHEMA ${OWN} IS ${quoteText(VERSION)};`]),
    ...(isNoted ? [] : [forget, note]),
  ];
  const steps = wanted
    ? [step(watch, "The gate's own objects", first), ...ofTables]
    : [...ofTables, step(watch, "Remove the gate", [others.length > 0 ? forget : `DROP SCHEMA ${OWN} CASCADE;`])];
  return steps.filter(({ statements }) => statements.length > 0);
}

function triggerSql(relation: Relation, triggers: Trigger[], isGated: boolean): string[] {
  const table = sqlName(relation);
  const isRoot = relation.oid === relation.rootOid;
  const kept = isGated ? triggers.find(({ inherited }) => inherited !== isRoot) : undefined;
  const drops = triggers
    .filter((trigger) => trigger !== kept && !trigger.inherited)
    .map(({ name }) => `DROP TRIGGER ${quoteName(name)} ON ${table};`);
  if (kept && !kept.always) return [...drops, `ALTER TABLE ${table} ENABLE ALWAYS TRIGGER ${quoteName(kept.name)};`];
  if (kept || !isGated || !isRoot) return drops;
  // A table cannot become a partition while it has a trigger of the same name as the one that it would inherit.
  return gateTriggerSql(table, relation.kind === "p" ? `_${OWN}_${relation.oid}` : undefined);
}
