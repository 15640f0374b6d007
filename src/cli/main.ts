#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { InputError, messageOf } from "../lib/errors.js";
import { adoptProxy } from "../lib/proxy.js";
import { addAlertsCommand } from "./commands/alerts.js";
import { addAuditCommand } from "./commands/audit.js";
import { addCanaryCommand } from "./commands/canary.js";
import { addDemoCommand } from "./commands/demo.js";
import { addDoctorCommand } from "./commands/doctor.js";
import { addJudgeCommand } from "./commands/judge.js";
import { addLearnedCommand } from "./commands/learned.js";
import { addMigrateCommand } from "./commands/migrate.js";
import { addRejudgeCommand } from "./commands/rejudge.js";
import { addRulesCommand } from "./commands/rules.js";
import { addServeCommand } from "./commands/serve.js";
import { addSetupCommand } from "./commands/setup.js";
import { addTokensCommand } from "./commands/tokens.js";
import { addToolsCommand } from "./commands/tools.js";
import { addUndoCommand } from "./commands/undo.js";

const { version, description } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));

const program = new Command("writewatch").description(description).version(version).exitOverride();

// A command imports its work only when it runs, so that start-up stays quick.
addAlertsCommand(program);
addAuditCommand(program);
addCanaryCommand(program);
addDemoCommand(program);
addDoctorCommand(program);
addJudgeCommand(program);
addLearnedCommand(program);
addMigrateCommand(program);
addRejudgeCommand(program);
addRulesCommand(program);
addServeCommand(program);
addSetupCommand(program);
addTokensCommand(program);
addToolsCommand(program);
addUndoCommand(program);

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await program.hook("preAction", adoptProxy).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2);
  console.error(`writewatch: ${messageOf(error)}`);
  process.exitCode = error instanceof InputError ? 2 : 1;
}
