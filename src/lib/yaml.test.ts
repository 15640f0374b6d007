import { expect, test } from "vitest";
import { YamlFile } from "./yaml.js";

test("an alias is a node of its own, which stands at its anchor's line", () => {
  const yaml = new YamlFile("f.yaml", "a: &a { url: x }\nb: *a\nc: { <<: *a, n: 1 }");
  expect(yaml.value).toEqual({ a: { url: "x" }, b: { url: "x" }, c: { url: "x", n: 1 } });
  expect(yaml.nodeAt(["b", "url"])).not.toBe(yaml.nodeAt(["a", "url"]));
  expect(yaml.problem(["b", "url"], "bad")).toMatchObject({ line: 1, column: 14 });
});
