import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { createAnthropic } from "@ai-sdk/anthropic";
import { generateText } from "ai";
import { allowInsecureRequests, discovery } from "openid-client";
import { getGlobalDispatcher, setGlobalDispatcher, WebSocket } from "undici";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { checkReceiver, sendSample } from "../src/alerts/check.js";
import { AlertSettings } from "../src/alerts/settings.js";
import { apiClient } from "../src/lib/api-client.js";
import { adoptProxy } from "../src/lib/proxy.js";
import { testReceiver } from "./support/alerts.js";
import { folderWith, writewatch } from "./support/cli.js";
import { startProxy } from "./support/proxy.js";

const NONE = Object.fromEntries(
  ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]).map((name) => [name, ""]),
);
const direct = getGlobalDispatcher();
afterEach(() => {
  setGlobalDispatcher(direct);
  vi.unstubAllEnvs();
});

function adopt(env) {
  for (const [name, value] of Object.entries({ ...NONE, ...env })) vi.stubEnv(name, value);
  return adoptProxy();
}

const settingsOf = (url) => AlertSettings.parse({ receivers: [{ name: "hook", type: "webhook", url }] });
const page = (url) => sendSample(settingsOf(url), "https://watch.example", settingsOf(url).receivers[0]);

test("receivers, the API's client, sign-in, models and WebSockets all go through the proxy, with its password", async () => {
  const proxy = await startProxy({ login: "me:p@ss" });
  const { url, attempts } = await testReceiver(() => [
    200,
    { "content-type": "application/json" },
    `{"issuer":"${url}"}`,
  ]);
  const sockets = new WebSocketServer({ host: "127.0.0.1", port: 0 }).on("connection", (socket) => socket.send("hi"));
  onTestFinished(() => sockets.close());
  await once(sockets, "listening");
  await adopt({ http_proxy: proxy.url.replace("http://", "me:p%40ss@") });

  expect(await page(`${url.replace("//", "//user:secret@")}hook`)).toBeUndefined();
  expect(attempts[0].headers.authorization).toBe(`Basic ${btoa("user:secret")}`);
  await apiClient(url).get("/api");
  await discovery(new URL(url), "client", undefined, undefined, { execute: [allowInsecureRequests] });
  const model = createAnthropic({ baseURL: url, apiKey: "key" })("model");
  await expect(generateText({ model, prompt: "Hello", maxRetries: 0 })).rejects.toThrow("Invalid JSON response");
  const socket = new WebSocket(`ws://127.0.0.1:${sockets.address().port}`);
  expect((await once(socket, "message"))[0].data).toBe("hi");
  socket.close();
  expect(proxy.seen).toEqual([
    `POST ${url}hook`,
    `GET ${url}api`,
    `GET ${url}.well-known/openid-configuration`,
    `POST ${url}messages`,
    `CONNECT 127.0.0.1:${sockets.address().port}`,
  ]);
});

test("hosts in NO_PROXY are reached directly, and so is loopback where the proxy is elsewhere", async () => {
  const [proxy, elsewhere] = [await startProxy(), await startProxy({ host: "127.0.0.2" })];
  const [spared, other] = [await testReceiver(), await testReceiver()];
  await adopt({ HTTP_PROXY: proxy.url, NO_PROXY: `.internal, ${new URL(spared.url).host}` });
  for (const { url } of [spared, other]) expect(await page(url)).toBeUndefined();
  await adopt({ HTTP_PROXY: elsewhere.url });
  expect(await page(other.url)).toBeUndefined();
  expect([proxy.seen, elsewhere.seen]).toEqual([[`POST ${other.url}`], []]);
});

test("a proxy's refusal is a failed delivery, and a receiver's check goes the same way and sends no page", async () => {
  const [proxy, hook] = [await startProxy({ login: "me:right" }), await testReceiver()];
  const check = () => checkReceiver(settingsOf(`${hook.url}secret`).receivers[0]);
  await adopt({ HTTP_PROXY: proxy.url });
  for (const problem of [await page(hook.url), await check()]) expect(problem).toContain("407");
  await adopt({ HTTP_PROXY: proxy.url.replace("//", "//me:right@") });
  expect(await check()).toBeUndefined();
  expect(hook.attempts).toMatchObject([{ path: "/", raw: "" }]);
  hook.stop();
  expect(await check()).toContain("502");
});

test("a proxy that is no URL is refused by its variable's name, without its password", async () => {
  await expect(adopt({ HTTPS_PROXY: "http://me:secret@:x" })).rejects.toThrow(/^HTTPS_PROXY: expected a URL [^@]*$/);
});

test("the command line tunnels TLS through HTTPS_PROXY", async () => {
  const dir = folderWith();
  const [cert, key] = [join(dir, "cert.pem"), join(dir, "key.pem")];
  const request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "pipe" });
  const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (_, response) => response.end());
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const [proxy, host] = [await startProxy(), `127.0.0.1:${server.address().port}`];
  const env = { ...NONE, HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: cert };
  const { stdout } = await writewatch(["alerts", "test", "--webhook-url", `https://${host}/`], { env, cwd: dir });
  expect(stdout).toContain("delivered");
  expect(proxy.seen).toEqual([`CONNECT ${host}`]);
});
