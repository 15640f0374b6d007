// biome-ignore-all lint/suspicious/noTemplateCurlyInString: settings files name variables that way
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../../test/support/cli.js";
import { loadSettings } from "./load-settings.js";

const fileOf = (text) => join(folderWith({ "settings.yaml": text }), "settings.yaml");
const load = (text, flags = {}, env = {}) => loadSettings({ config: fileOf(text), ...flags }, env);

test("with nothing set, it is embedded on loopback", () => {
  expect(load("")).toMatchObject({ host: "127.0.0.1", port: 4318, sources: [], runs: { quiet: 600_000 } });
});

test("a flag wins over a variable, and a variable over the file", () => {
  expect(load("port: 1").port).toBe(1);
  expect(load("port: 1", {}, { WRITEWATCH_PORT: "2" }).port).toBe(2);
  expect(load("port: 1", { port: "3" }, { WRITEWATCH_PORT: "2" }).port).toBe(3);
});

test("a database URL amends the source named main, and keeps the others", () => {
  const text = "sources:\n  - { name: other, url: postgres://a/b }\n  - { name: main, mode: triggers }";
  expect(load(text, { databaseUrl: "postgres://c/d" }).sources).toMatchObject([
    { name: "other", url: "postgres://a/b" },
    { name: "main", mode: "triggers", url: "postgres://c/d" },
  ]);
});

test("a file with a BOM, CRLF, blank lines and an empty section reads like a clean one", () => {
  expect(load("\uFEFF\r\nport: 9\r\n\r\nalerts:\r\n  # none yet\r\nruns:\r\n  quiet: 5s\r\n")).toEqual(
    load("port: 9\nruns: {quiet: 5s}"),
  );
});

test("a variable's value stays text, whatever YAML it looks like", () => {
  const url = "postgres://u:p #x: {a}@h/d";
  expect(load("storeUrl: ${URL}", {}, { URL: url }).storeUrl).toBe(url);
});

test("folders are taken from the file's own folder", () => {
  const config = fileOf("rules: ./rules");
  expect(loadSettings({ config }, {}).rules).toBe(join(config, "../rules"));
});

test.each([
  ["\nruns:\n  quiet: 30", /settings\.yaml:3:10: runs\.quiet: expected a duration/],
  ["runs:\n  quite: 30s", /settings\.yaml:2:3: unknown key "runs\.quite"/],
  ["port: 1\nport: 2", /settings\.yaml:2:1: .*unique/],
  ["\nstoreUrl: ${MISSING}", /settings\.yaml:2:11: variable MISSING is not set/],
  ["- port", /settings\.yaml:1:1: expected settings/],
  ["port: true", /settings\.yaml:1:7: port: expected a port/],
])("names the file and line of %j", (text, message) => {
  expect(() => load(text)).toThrow(message);
});

test("names the flag or variable that a bad value came from", () => {
  expect(() => load("", { port: "http" })).toThrow("--port: expected a port");
  expect(() => load("", {}, { WRITEWATCH_STORE_URL: "mysql://x" })).toThrow(
    "WRITEWATCH_STORE_URL: expected a postgres://",
  );
  expect(() => load("", { webhookUrl: "nowhere" })).toThrow("--webhook-url: ");
});
