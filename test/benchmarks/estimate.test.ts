import { describe, expect, test } from "vitest";
import { meanOf, outcomeOf, quantileOf, ratioOf } from "../../benchmarks/support/estimate.js";
import { compare } from "../../benchmarks/support/figure.js";
import { seeded } from "../faults/random.js";

describe("a benchmark's interval", () => {
  test.each([3, 6, 12])("of %i noisy rounds holds the true ratio 95 times in 100", (rounds) => {
    const random = seeded(rounds);
    const noise = () => Math.exp(0.2 * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()));
    const held = Array.from({ length: 2000 }, () => {
      // The machine's own speed drifts far more than the two sides differ.
      const machine = Array.from({ length: rounds }, () => 400 + 600 * random());
      const { low, high } = ratioOf(
        machine.map((rate) => 0.9 * rate * noise()),
        machine.map((rate) => rate * noise()),
      );
      return low <= 0.9 && 0.9 <= high;
    });
    expect(held.filter(Boolean).length / held.length).toBeGreaterThan(0.93);
    expect(held.filter(Boolean).length / held.length).toBeLessThan(0.97);
  });

  test.each([
    [0.9, 1.1, { atLeast: 0.9 }, "met"],
    [0.89, 1.1, { atLeast: 0.9 }, "unclear"],
    [0.7, 0.9, { atLeast: 0.9 }, "unclear"],
    [0.7, 0.89, { atLeast: 0.9 }, "missed"],
    [200, 250, { atMost: 250 }, "met"],
    [200, 251, { atMost: 250 }, "unclear"],
    [251, 300, { atMost: 250 }, "missed"],
  ])("from %d to %d, for %o, is %s", (low, high, target, outcome) => {
    expect(outcomeOf({ value: (low + high) / 2, low, high }, target)).toBe(outcome);
  });

  test("is refused for one round, or for a round in which nothing was done", () => {
    for (const rounds of [[1], [1, 0], [1, Number.NaN]]) expect(() => meanOf(rounds)).toThrow("two or more rounds");
  });

  test("of a quantile spans the rounds' own", () => {
    expect(quantileOf([[1, 2, 3], [], [4, 5, 9]], 0.5)).toEqual({ value: 3, low: 2, high: 5 });
  });

  test("comes from sides that change places, and leaves the warm-up out", async () => {
    const order = [];
    const side = (name, rates) => [name, async () => order.push(name) && rates.shift()];
    const sides = { subject: side("s", [1, 20, 40]), baseline: side("b", [99, 10, 20]) };
    expect((await compare({ unit: "runs/s", rounds: 2, ...sides })).value).toBeCloseTo(2);
    expect(order.join("")).toBe("sbsbbs");
  });
});
