// The database libraries of the recipes. They are large, so they are installed under .tools/ and not from package.json.
import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { installOnce, need, TOOLS } from "../support/tools.js";

/** The newest versions that run on Node 20. */
const PACKAGES = [
  ...["prisma@7", "@prisma/client@7", "@prisma/adapter-pg@7", "pg@8", "pg-boss@10"],
  ...["knex@3", "kysely@0.28", "sequelize@6", "typeorm@1", "postgres@4", "postgres3@npm:postgres@3"],
];
const MODELS = `
generator client {
  provider = "prisma-client-js"
}
datasource db {
  provider = "postgresql"
}
model notes {
  text String @id
}
model refunds {
  id       Int    @id @default(autoincrement())
  order_id String @unique
  amount   Int
}`;
const HOME = join(TOOLS, `libraries-${hash("sha256", PACKAGES + MODELS).slice(0, 8)}`);
const exec = promisify(execFile);

/** Gives a `require` for them, or undefined where they cannot be had. */
export function needLibraries(suite: string) {
  return need(suite, async () => {
    await installOnce(join(HOME, "ready"), async () => {
      mkdirSync(HOME, { recursive: true });
      writeFileSync(join(HOME, "package.json"), "{}");
      writeFileSync(join(HOME, "schema.prisma"), MODELS);
      await exec("npm", ["install", "--prefer-offline", "--no-audit", "--ignore-scripts", ...PACKAGES], { cwd: HOME });
      // Generating needs no schema engine, but would download one unless a program is named.
      const env = { ...process.env, CHECKPOINT_DISABLE: "1", PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
      await exec(join(HOME, "node_modules/.bin/prisma"), ["generate"], { cwd: HOME, env });
      writeFileSync(join(HOME, "ready"), "");
    });
    return createRequire(join(HOME, "package.json"));
  });
}
