import { expect, test } from "vitest";
import { parseJson } from "./json.js";

const LONG = "12345678901234567890";

test("a number that a double would round stays as it was written, and all else is as it was", () => {
  const text = String.raw`{"a": [${LONG}, -0.${LONG},1e999, 1.50], "b\\": "\" ${LONG}", "a ${LONG}": 1, "c": 1, "c":${LONG} }`;
  expect(parseJson(text)).toEqual({
    a: [LONG, `-0.${LONG}`, "1e999", 1.5],
    "b\\": `" ${LONG}`,
    [`a ${LONG}`]: 1,
    c: LONG,
  });
});

test.each([`{ ${LONG} : 1}`, `[0${LONG}]`, `[${LONG}.]`, `[${LONG}, "a]`])("%s is no JSON", (text) => {
  expect(() => parseJson(text)).toThrow(SyntaxError);
});
