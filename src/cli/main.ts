#!/usr/bin/env node
import { readdirSync, readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { InputError, messageOf } from "../model/errors.js";

const COMMANDS = new URL("./commands/", import.meta.url);
const { version, description } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));

const program = new Command("writewatch").description(description).version(version).exitOverride();

// Each file adds one command, and imports its work only when it runs, so that start-up stays quick.
for (const file of readdirSync(COMMANDS).filter((name) => name.endsWith(".js"))) {
  const command: { register(program: Command): void } = await import(new URL(file, COMMANDS).href);
  command.register(program);
}

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2);
  console.error(`writewatch: ${messageOf(error)}`);
  process.exitCode = error instanceof InputError ? 2 : 1;
}
