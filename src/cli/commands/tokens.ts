import { type Command, Option } from "commander";
import { apiClient } from "../../lib/api-client.js";
import type { SettingFlags } from "../../node/overrides.js";
import type { IssuedToken, Token, TokenStore } from "../../server/access/tokens.js";
import { withSettings } from "../flags.js";

type Flags = SettingFlags & { url?: string };
type Tokens = typeof import("../../server/access/tokens.js");

const PATH = "/api/v1/tokens";
/** Whoever can open the store needs no token, and so has no name. */
const ACTOR = "command line";

export function addTokensCommand(program: Command): void {
  const tokens = program.command("tokens").description("create, list and revoke API tokens");
  const command = (usage: string, description: string): Command =>
    withSettings(tokens.command(usage).description(description), "dataDir", "storeUrl").option(
      "--url <url>",
      "ask this running monitor, with the admin token in WRITEWATCH_TOKEN, instead of opening the store",
    );

  command("create <name>", "create a token and print it, this once")
    .addOption(
      new Option("--role <role>", "what it may do")
        .choices(["ingest", "viewer", "reviewer", "approver", "admin"])
        .makeOptionMandatory(),
    )
    .option("--expires-in <duration>", "such as 90d (default: never)")
    .action(async (name: string, flags: Flags & { role: string; expiresIn?: string }) => {
      const wanted = { name, role: flags.role, expiresIn: flags.expiresIn };
      const issued = flags.url
        ? await apiClient(flags.url).post<IssuedToken>(PATH, wanted)
        : await inStore(flags, async ({ createToken, NewToken }, store) => {
            const { validate } = await import("../../server/input.js");
            return createToken(store, validate(NewToken, wanted, "token"), ACTOR);
          });
      console.error(`Created ${issued.role} token ${name}. It is not shown again.`);
      console.log(issued.token);
    });

  command("list", "list tokens, without their secrets").action(async (flags: Flags) => {
    const items = flags.url
      ? (await apiClient(flags.url).get<{ items: Token[] }>(PATH)).items
      : await inStore(flags, ({ listTokens }, store) => listTokens(store));
    const width = Math.max(4, ...items.map(({ name }) => name.length));
    const line = (name: string, role: string, lastUsed: string, state: string): void =>
      console.log(`${name.padEnd(width)}  ${role.padEnd(8)}  ${lastUsed.padEnd(24)}  ${state}`);
    line("NAME", "ROLE", "LAST USED", "STATE");
    for (const token of items) line(token.name, token.role, token.lastUsedAt ?? "-", stateOf(token));
  });

  command("revoke <name>", "revoke a token at once, on every node").action(async (name: string, flags: Flags) => {
    if (flags.url) await apiClient(flags.url).delete(`${PATH}/${encodeURIComponent(name)}`);
    else await inStore(flags, ({ revokeToken }, store) => revokeToken(store, name, ACTOR));
    console.error(`Revoked token ${name}.`);
  });
}

function stateOf({ createdAt, revokedAt, expiresAt }: Token): string {
  if (!createdAt) return "in the settings";
  if (revokedAt) return `revoked ${revokedAt}`;
  if (!expiresAt) return "in force";
  return `${Date.parse(expiresAt) > Date.now() ? "expires" : "expired"} ${expiresAt}`;
}

async function inStore<T>(flags: Flags, work: (tokens: Tokens, store: TokenStore) => Promise<T>): Promise<T> {
  const { loadSettings } = await import("../../node/load-settings.js");
  const { openStore } = await import("../../store/open.js");
  const settings = loadSettings(flags);
  const db = await openStore(settings);
  try {
    return await work(await import("../../server/access/tokens.js"), { db, auth: settings.auth });
  } finally {
    await db.close();
  }
}
