// Each rule's own version in each stored rule set, and the rules that have broken in the version that they still have.
import { ruleFilesOf } from "../../audit/sql/rule-sets.js";
import { versionsOfRules } from "../../authoring/rule-versions.js";
import type { RuleFile } from "../../engine/rules/rule-set.js";
import { ProblemsError } from "../../lib/yaml.js";
import { label, type Sql } from "../../store/db.js";

/** Of a finding that names no rule set, where its rule had several versions by then. */
export const UNKNOWN_VERSION = "unknown";

/** SQL that gives the version of its rule for a row of `findings`. */
export const RULE_VERSION = `coalesce((SELECT version FROM rule_versions AS v
  WHERE v.rules_version = coalesce(findings.rules_version, '') AND v.rule = findings.rule), '${UNKNOWN_VERSION}')`;

/** Works out the versions of the rules in each stored set that has none yet. */
export async function noteRuleVersions(sql: Sql): Promise<void> {
  const sets = await sql.query<{ version: string }>(
    "SELECT version FROM rule_sets AS s WHERE NOT EXISTS (SELECT FROM rule_versions WHERE rules_version = s.version)",
  );
  if (sets.length === 0) return;
  for (const { version } of sets) {
    const versions = versionsIfReadable((await ruleFilesOf(sql, version)) ?? []);
    await sql.query(
      "INSERT INTO rule_versions SELECT $1, * FROM unnest($2::text[], $3::text[]) ORDER BY 2 ON CONFLICT DO NOTHING",
      [version, [...versions.keys()].map(label), [...versions.values()]],
    );
  }
  // A finding from before the upgrade names no set. Its rule's version is known if the rule had only ever had one.
  await sql.query(
    `INSERT INTO rule_versions
     SELECT '', rule, min(v.version) FROM rule_versions AS v JOIN rule_sets AS s ON s.version = v.rules_version
     WHERE first_seen_at < (SELECT applied_at FROM writewatch_migrations WHERE name = '016-rule-versions.sql')
     GROUP BY rule HAVING count(DISTINCT v.version) = 1 ORDER BY 2 ON CONFLICT DO NOTHING`,
  );
}

function versionsIfReadable(files: RuleFile[]): Map<string, string> {
  try {
    return versionsOfRules(files);
  } catch (error) {
    if (error instanceof ProblemsError) return versionsOfRules([]);
    throw error;
  }
}

export interface RuleVersion {
  rule: string;
  version: string;
  /** Those of the sets asked for that have the rule in this version. */
  sets: string[];
  /** The newest stored set that has it, and when the first was loaded. */
  lastSet: string;
  since: Date;
}

/** The versions that rules have in any of these sets. */
export function versionsInSets(sql: Sql, sets: string[]): Promise<RuleVersion[]> {
  return sql.query(
    `SELECT rule, v.version, array_agg(rules_version) FILTER (WHERE rules_version = ANY ($1)) AS sets,
       (array_agg(rules_version ORDER BY first_seen_at DESC NULLS LAST))[1] AS "lastSet", min(first_seen_at) AS since
     FROM rule_versions AS v LEFT JOIN rule_sets AS s ON s.version = v.rules_version
     GROUP BY 1, 2 HAVING bool_or(rules_version = ANY ($1))`,
    [sets],
  );
}

/** SQL for the rows of `broken_rules` whose rule is in a set as it was when it broke. `set` is a parameter's name. */
export const stillBroken = (set: string): string => `
  SELECT DISTINCT ON (b.rule) b.* FROM broken_rules AS b
    LEFT JOIN rule_versions AS was ON (was.rules_version, was.rule) = (b.rules_version, b.rule)
    LEFT JOIN rule_versions AS still ON (still.rules_version, still.rule) = (${set}, b.rule)
  WHERE b.rules_version = ${set} OR was.version = still.version ORDER BY b.rule, last_at DESC`;

export interface BrokenRule {
  rule: string;
  error: string;
  at: Date;
  runId: string | null;
  scope: string | null;
}

/** The latest failure of each, the newest first. */
export function brokenRulesOf(sql: Sql, set: string): Promise<BrokenRule[]> {
  return sql.query(
    `SELECT rule, error, last_at AS at, runs.id AS "runId", scope
     FROM (${stillBroken("$1")}) AS broken LEFT JOIN runs ON pk = last_run_pk ORDER BY last_at DESC`,
    [set],
  );
}
