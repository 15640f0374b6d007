import { expect, test } from "vitest";
import { estimateOf } from "./spot-checks.js";

const reviews = (count, weight, wrong) => Array.from({ length: count }, () => ({ weight, wrong }));

test("no wrong run among the reviews still leaves room for some", () => {
  expect(estimateOf(reviews(20, 50, false))).toEqual({ share: 0, low: 0, high: expect.closeTo(0.1611, 3) });
});

test("a draw from a busy day counts for more runs, and makes the interval no narrower", () => {
  const uneven = estimateOf([...reviews(20, 50, false), ...reviews(20, 450, true)]);
  const even = estimateOf([...reviews(4, 50, false), ...reviews(36, 50, true)]);
  expect(uneven.share).toBeCloseTo(0.9);
  expect(uneven.high - uneven.low).toBeGreaterThan(even.high - even.low);
});
