import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import type { ConnectionOptions } from "node:tls";
import kafkajs, { type AuthenticationProviderArgs, type Mechanism, type SASLOptions } from "kafkajs";
import { InputError, messageOf } from "../lib/errors.js";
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

export function saslOptions(sasl: KafkaConnection["sasl"]): SASLOptions | Mechanism | undefined {
  // A copy, since KafkaJS writes into it.
  if (sasl?.mechanism !== "oauthbearer") return sasl && ({ ...sasl } as SASLOptions);
  return {
    mechanism: "oauthbearer",
    authenticationProvider: ({ saslAuthenticate }) => ({
      authenticate: () =>
        signInWithToken(sasl, saslAuthenticate).catch((error) => {
          throw new kafkajs.KafkaJSNonRetriableError(`SASL OAUTHBEARER authentication failed: ${messageOf(error)}`);
        }),
    }),
  };
}

/** RFC 7628. KafkaJS's own version takes the broker's refusal for a success, and later fails with no word of the token. */
async function signInWithToken(sasl: OAuth, exchange: AuthenticationProviderArgs["saslAuthenticate"]): Promise<void> {
  const say = (text: string): Promise<unknown> => {
    const length = Buffer.alloc(4);
    length.writeInt32BE(Buffer.byteLength(text));
    return exchange({
      request: { encode: () => Buffer.concat([length, Buffer.from(text)]) },
      response: { decode: (bytes) => bytes.subarray(length.length), parse: String },
    });
  };
  const fields = Object.entries({ auth: `Bearer ${await bearerToken(sasl)}`, ...sasl.extensions });
  const refusal = await say(`n,,\x01${fields.map(([name, value]) => `${name}=${value}\x01`).join("")}\x01`);
  // The broker answers this acknowledgement with its reason, as an error, and closes the connection.
  if (refusal) await say("\x01");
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
