import type { SourceSettings } from "../capture/settings.js";
import { NO_SOURCE } from "../capture/settings.js";
import { applySteps, plan } from "../capture/setup.js";
import type { Step } from "../capture/setup-plan.js";
import { prerequisitesOf } from "../capture/setup-prerequisites.js";
import { warningsOf } from "../capture/warnings.js";
import { InputError, messageOf } from "../lib/errors.js";
import { connectPostgres } from "../store/db.js";

const INSUFFICIENT_PRIVILEGE = "42501";

export interface SetupFlags {
  source?: string;
  ownerUrl?: string;
  apply?: boolean;
  remove?: boolean;
}

export async function setupCommand(all: SourceSettings[], flags: SetupFlags): Promise<void> {
  if (all.length === 0) throw new InputError(NO_SOURCE);
  const sources = all.filter(({ name }) => name === (flags.source ?? name));
  const names = all.map(({ name }) => name).join(", ");
  if (sources.length === 0) throw new InputError(`--source: expected one of ${names}`);
  if (flags.ownerUrl && sources.length > 1) throw new InputError(`--owner-url needs --source, one of ${names}`);
  if (flags.ownerUrl && !/^postgres(ql)?:\/\//.test(flags.ownerUrl)) {
    throw new InputError("--owner-url: expected a postgres:// URL");
  }
  for (const source of sources) {
    await setUp(source, flags).catch((cause) => {
      const Kind = cause instanceof InputError ? InputError : Error;
      throw new Kind(`source ${source.name}: ${messageOf(cause)}`, { cause });
    });
  }
}

async function setUp(source: SourceSettings, { ownerUrl, apply, remove = false }: SetupFlags): Promise<void> {
  const roles = { monitor: connectPostgres(source.url, 1), owner: connectPostgres(ownerUrl ?? source.url, 1) };
  const say = (text: string): void => console.error(`source ${source.name}: ${text}`);
  try {
    const { steps, catalog } = await plan(source, roles, remove, !apply).catch((error) => {
      if (error.code !== INSUFFICIENT_PRIVILEGE || ownerUrl) throw error;
      throw new Error(`${messageOf(error)}. Give --owner-url the role that ran set-up before`, { cause: error });
    });
    const prerequisites = remove ? [] : await prerequisitesOf(roles.monitor, source);
    for (const { lack, sql } of prerequisites) say(`warning: ${lack}. A superuser must run ${sql}`);
    if (!remove) for (const warning of await warningsOf(roles.owner, catalog, source)) say(`warning: ${warning}`);
    if (steps.length === 0) return say(remove ? "nothing to remove" : "already set up");
    if (!apply) {
      const first = prerequisites.map(
        ({ lack, sql }) => `${commentOf(`First, as a superuser, since ${lack}:`)}\n${commentOf(`  ${sql}`)}`,
      );
      console.log([`-- Source ${source.name}`, ...first, ...steps.map(scriptOf)].join("\n\n"));
      return say("nothing was changed. Add --apply, or have a DBA run this SQL");
    }
    await applySteps(steps, roles);
    const watched = [...catalog.tables.values()].filter(({ selected }) => selected).length;
    say(remove ? "removed" : `set up for ${watched} ${watched === 1 ? "table" : "tables"}`);
  } finally {
    await Promise.all([roles.monitor.close(), roles.owner.close()]);
  }
}

/** A name may hold a line break, which would end the comment. */
const commentOf = (text: string): string => `-- ${text.replace(/[\r\n]/g, " ")}`;

function scriptOf({ title, statements, slot }: Step): string {
  const comment = commentOf(title);
  if (slot)
    return [`${comment}. This needs the REPLICATION attribute, and no reader on the slot.`, ...statements].join("\n");
  return [comment, "BEGIN;", ...statements, "COMMIT;"].join("\n");
}
