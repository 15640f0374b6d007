import { expect, test } from "vitest";
import { LONG } from "../../../test/support/tools.js";
import { compareWithBaseline } from "./regression.js";

const scores = (passes: number[], scored = 1) =>
  passes.map((passed, index) => ({ task: `t${index}`, scored, passed, realDate: false }));
const repeat = (value: number, times: number) => Array(times).fill(value);

test("with one attempt on each side it is McNemar's exact test, and names the tasks that flipped", () => {
  const before = scores([...repeat(1, 9), 0, ...repeat(1, 50), ...repeat(0, 50)]);
  const now = scores([...repeat(0, 9), 1, ...repeat(1, 50), ...repeat(0, 50)]);
  const result = compareWithBaseline(before, now);
  expect(result.pValue).toBeCloseTo(11 / 1024, 12);
  expect(result).toMatchObject({ alert: false, worse: before.slice(0, 9).map(({ task }) => task), better: ["t9"] });
});

test("with one task it is Fisher's exact test", () => {
  expect(compareWithBaseline(scores([3], 4), scores([1], 4)).pValue).toBeCloseTo(17 / 70, 12);
});

test("tasks that depend on the real date, and tasks that one side lacks, are left out", () => {
  const now = scores(repeat(0, 30)).map((score, index) => ({ ...score, realDate: index >= 2 && index < 20 }));
  expect(compareWithBaseline(scores(repeat(1, 20)), now)).toMatchObject({
    alert: false,
    tasks: 2,
    worse: ["t0", "t1"],
  });
  expect(compareWithBaseline([], now)).toBeUndefined();
});

const TASKS = 495;

/** Each task's chance to pass. Both average 65%. The first is near a published agent, with a quarter of tasks 20 of 20. */
const AGENTS = {
  "mixed tasks": (index) =>
    index < 0.24 * TASKS ? 1 : index < 0.32 * TASKS ? 0 : ((index / TASKS - 0.32) / 0.68) ** 0.66,
  "coin tosses": () => 0.65,
};

function simulation(agent: string) {
  let state = 20_251_001;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const chances = Array.from({ length: TASKS }, (_, index) => AGENTS[agent](index));
  const passRate = chances.reduce((sum, chance) => sum + chance) / TASKS;
  const night = (drop = 0) => chances.map((chance) => Number(random() < chance * (1 - drop / passRate)));
  const alerts = (nights, tonight) => {
    const pooled = tonight.map((_, task) => nights.reduce((sum, passes) => sum + passes[task], 0));
    return compareWithBaseline(scores(pooled, nights.length), scores(tonight)).alert;
  };
  return { night, alerts };
}

test.runIf(LONG).each([
  ["mixed tasks", 1],
  ["mixed tasks", 14],
  ["coin tosses", 14],
])(
  "in simulation, with %s and a baseline of %i, a false alert is rare and a fall of 10 points is caught",
  (agent, size) => {
    const { night, alerts } = simulation(agent);
    // As in the schedule, the baseline is the latest green nights.
    let baseline = Array.from({ length: size }, () => night());
    let [falseAlerts, caught] = [0, 0];
    for (let count = 0; count < 1500; count++) {
      if (count % 3 === 0 && alerts(baseline, night(0.1))) caught++;
      const tonight = night();
      if (alerts(baseline, tonight)) falseAlerts++;
      else baseline = [...baseline.slice(1), tonight];
    }
    expect(falseAlerts / 1500).toBeLessThanOrEqual(0.01);
    expect(caught / 500).toBeGreaterThanOrEqual(0.9);
  },
);
