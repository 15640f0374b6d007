import { execFile } from "node:child_process";
import { generateKeyPairSync, sign } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { folderWith } from "../support/cli.js";
import { startBroker } from "../support/kafka.js";

const SECURITY = "org.apache.kafka.common.security";

/** A broker that also listens with client certificates (MUTUAL), and with every SASL mechanism over TLS (SECURE). */
export async function startSecureBroker() {
  const issuer = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const keys = [{ ...issuer.publicKey.export({ format: "jwk" }), kid: "1", alg: "RS256", use: "sig" }];
  const dir = folderWith({ "jwks.json": JSON.stringify({ keys }) });
  const [certFile, keyFile, keystore] = ["cert.pem", "key.pem", "keystore.pem"].map((name) => join(dir, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  await promisify(execFile)("openssl", [...request.split(" "), "-keyout", keyFile, "-out", certFile]);
  writeFileSync(keystore, Buffer.concat([readFileSync(keyFile), readFileSync(certFile)]));
  const jwksUrl = `file://${dir}/jwks.json`;

  const broker = await startBroker({
    listeners: { MUTUAL: "SSL", SECURE: "SASL_SSL" },
    format: ["256", "512"].flatMap((bits) => ["--add-scram", `SCRAM-SHA-${bits}=[name=monitor,password=secret]`]),
    javaFlags: [`-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=${jwksUrl}`],
    properties: {
      "ssl.keystore.type": "PEM",
      "ssl.keystore.location": keystore,
      "ssl.truststore.type": "PEM",
      "ssl.truststore.location": certFile,
      "listener.name.mutual.ssl.client.auth": "required",
      "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
      "sasl.oauthbearer.jwks.endpoint.url": jwksUrl,
      "sasl.oauthbearer.expected.audience": "kafka",
      "sasl.oauthbearer.expected.issuer": "test",
      "listener.name.secure.plain.sasl.jaas.config": `${SECURITY}.plain.PlainLoginModule required user_monitor="secret";`,
      "listener.name.secure.scram-sha-256.sasl.jaas.config": `${SECURITY}.scram.ScramLoginModule required;`,
      "listener.name.secure.scram-sha-512.sasl.jaas.config": `${SECURITY}.scram.ScramLoginModule required;`,
      "listener.name.secure.oauthbearer.sasl.jaas.config": `${SECURITY}.oauthbearer.OAuthBearerLoginModule required;`,
      "listener.name.secure.oauthbearer.sasl.server.callback.handler.class": `${SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler`,
    },
  });

  function token(lifetimeSeconds = 3600) {
    const now = Math.floor(Date.now() / 1000);
    const claims = { sub: "monitor", aud: "kafka", iss: "test", iat: now - 7200, exp: now + lifetimeSeconds };
    const body = [{ alg: "RS256", kid: "1" }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
    return `${body}.${sign("sha256", Buffer.from(body), issuer.privateKey).toString("base64url")}`;
  }
  return { ...broker, certFile, keyFile, token };
}
