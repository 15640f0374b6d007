// What WAL capture needs of the server and of the monitor's role, and what the tables' owner cannot give.
import type { Sql } from "../store/db.js";
import type { Watch } from "./settings.js";

export interface Prerequisite {
  lack: string;
  sql: string;
}

interface Facts {
  level: string;
  role: string;
  replicates: boolean;
  /** The function's signature, where the role may not call it. */
  forbidden: string | null;
}

/** 3577 is `pg_logical_emit_message` for text, which a heartbeat calls. On Amazon RDS a group stands for the attribute. */
const FACTS = `
  SELECT current_setting('wal_level') AS level, quote_ident(rolname) AS role,
    rolsuper OR rolreplication OR coalesce(pg_has_role(to_regrole('rds_replication')::oid, 'MEMBER'), false) AS replicates,
    CASE WHEN NOT has_function_privilege(3577::oid, 'EXECUTE') THEN 3577::regprocedure::text END AS forbidden
  FROM pg_roles WHERE rolname = current_user`;

/** Those that are not met. */
export async function prerequisitesOf(monitor: Sql, watch: Watch): Promise<Prerequisite[]> {
  if (watch.mode !== "wal") return [];
  const [{ level, role, replicates, forbidden }] = (await monitor.query<Facts>(FACTS)) as [Facts];
  const unmet: Prerequisite[] = [];
  if (level !== "logical") {
    unmet.push({ lack: `wal_level is ${level}`, sql: "ALTER SYSTEM SET wal_level = logical; -- and restart Postgres" });
  }
  if (!replicates) unmet.push({ lack: `${role} may not replicate`, sql: `ALTER ROLE ${role} REPLICATION;` });
  if (forbidden) {
    unmet.push({
      lack: `${role} may not send heartbeats`,
      sql: `GRANT EXECUTE ON FUNCTION ${forbidden} TO ${role}; -- and to the role that runs set-up`,
    });
  }
  return unmet;
}
