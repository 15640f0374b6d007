import type { RuleFile, RuleSet } from "../../engine/rules/rule-set.js";
import type { Sql } from "../../store/db.js";

export async function insertRuleSet(sql: Sql, { version, files }: RuleSet): Promise<void> {
  await sql.query("INSERT INTO rule_sets (version, files) VALUES ($1, $2) ON CONFLICT DO NOTHING", [
    version,
    JSON.stringify(files),
  ]);
}

export async function ruleFilesOf(sql: Sql, version: string): Promise<RuleFile[] | undefined> {
  const [row] = await sql.query<{ files: string }>("SELECT files FROM rule_sets WHERE version = $1", [version]);
  return row && JSON.parse(row.files).map(({ path, text }: RuleFile) => ({ path, text }));
}

/** Records which rules are in force. False where they were already, as when a second node loads the same edit. */
export async function setRulesInForce(tx: Sql, version: string): Promise<boolean> {
  const changed = await tx.query(
    `INSERT INTO rules_in_force (version) VALUES ($1)
     ON CONFLICT (only_row) DO UPDATE SET version = $1 WHERE rules_in_force.version <> $1 RETURNING version`,
    [version],
  );
  return changed.length > 0;
}
