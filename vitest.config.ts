import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** These mock modules or register OpenTelemetry's globals, so each needs a process of its own. */
const ISOLATED = [
  "src/{sdk,kafka,demo}/**/*.test.ts",
  "src/canary/schedule/*.test.ts",
  "src/store/tls.pg.test.ts",
  "test/{approval-recipes,gate,kafka,recipes}/**/*.test.ts",
  "test/{alerts,attribution,snapshots-and-undo}.pg.test.ts",
];

/** Only `npm run test:long` runs these. */
const LONG = process.env.WRITEWATCH_TEST_LONG
  ? []
  : [
      "src/canary/{replay/replay,replay/kafka,schedule/schedule}.pg.test.ts",
      "src/{capture/faults,store/tls}.pg.test.ts",
      "src/engine/judge/pairing.test.ts",
      "src/cli/canary/live.test.ts",
      "test/{benchmarks/stop.pg,faults/*}.test.ts",
      "test/{gate/crowd,rules-stored}.pg.test.ts",
      "test/{answer-key,gate-rules,suggest}.test.ts",
    ];

/** Vitest starts with the largest files. These are short and slow, and would be left to run alone at the end. */
const FIRST =
  /test\/(python\.pg|canary-bench\.pg|rule-packs|approval-recipes\/recipes\.pg)\.test|released\/|stock-checks|sdk-package/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const place = ({ moduleId }: TestSpecification): number => (FIRST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => place(a) - place(b));
  }
}

const common = {
  testTimeout: 120_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 50 } },
};

export default defineConfig({
  test: {
    globalSetup: ["test/support/global-setup.ts"],
    // Many suites mostly wait, on a lease or an outage.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    projects: [
      // Loading the monitor's modules takes seconds, so most files share theirs.
      {
        test: {
          ...common,
          name: "shared",
          include: ["{src,test}/**/*.test.ts"],
          exclude: [...ISOLATED, ...LONG],
          isolate: false,
        },
      },
      { test: { ...common, name: "isolated", include: ISOLATED, exclude: LONG } },
    ],
  },
});
