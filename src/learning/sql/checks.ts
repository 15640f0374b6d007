// Which checks are turned off.
import type { Sql } from "../../store/db.js";

export async function switchedOff(sql: Sql): Promise<string[]> {
  return (await sql.query<{ rule: string }>("SELECT rule FROM checks_off")).map(({ rule }) => rule);
}

/** False where the switch stood that way already. */
export async function setSwitch(tx: Sql, rule: string, off: boolean): Promise<boolean> {
  const change = off
    ? "INSERT INTO checks_off VALUES ($1) ON CONFLICT DO NOTHING"
    : "DELETE FROM checks_off WHERE rule = $1";
  return (await tx.query(`${change} RETURNING rule`, [rule])).length > 0;
}
