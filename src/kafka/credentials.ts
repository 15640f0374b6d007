import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import type { ConnectionOptions } from "node:tls";
import type { SASLOptions } from "kafkajs";
import { InputError, messageOf } from "../model/errors.js";
import type { KafkaConnection } from "./settings.js";

type OAuth = Extract<KafkaConnection["sasl"], { mechanism: "oauthbearer" }>;

const TOKEN_TIMEOUT_MS = 5000;

export function tlsOptions(tls: KafkaConnection["tls"]): ConnectionOptions | undefined {
  if (typeof tls !== "object") return tls ? {} : undefined;
  const read = (name: keyof typeof tls): Buffer | undefined => {
    try {
      return tls[name] === undefined ? undefined : readFileSync(tls[name]);
    } catch (cause) {
      throw new InputError(`kafka.tls.${name} cannot be read: ${messageOf(cause)}`, { cause });
    }
  };
  return { ca: read("caFile"), cert: read("certFile"), key: read("keyFile") };
}

export function saslOptions(sasl: KafkaConnection["sasl"]): SASLOptions | undefined {
  if (sasl?.mechanism !== "oauthbearer") return sasl as SASLOptions | undefined;
  return {
    mechanism: "oauthbearer",
    oauthBearerProvider: async () => ({ value: await bearerToken(sasl), extensions: sasl.extensions }),
  };
}

async function bearerToken({ tokenFile, client }: OAuth): Promise<string> {
  if (!client) return (await readFile(tokenFile as string, "utf8")).trim();
  const basic = btoa(`${encodeURIComponent(client.id)}:${encodeURIComponent(client.secret)}`);
  const response = await fetch(client.tokenUrl, {
    method: "POST",
    headers: { authorization: `Basic ${basic}` },
    body: new URLSearchParams({ grant_type: "client_credentials", ...(client.scope && { scope: client.scope }) }),
    signal: AbortSignal.timeout(TOKEN_TIMEOUT_MS),
  }).catch((error) => {
    throw new Error(`the token endpoint cannot be reached: ${messageOf(error.cause ?? error)}`);
  });
  const answer = (await response.json().catch(() => null)) as { access_token?: unknown } | null;
  if (typeof answer?.access_token !== "string") {
    throw new Error(`the token endpoint answered ${response.status} with no access_token`);
  }
  return answer.access_token;
}
