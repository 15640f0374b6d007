import { defineConfig } from "vitest/config";

/** These mock modules or register OpenTelemetry's globals, so each needs a process of its own. */
const ISOLATED = [
  "src/{sdk,kafka,demo}/**/*.test.ts",
  "src/canary/schedule/*.test.ts",
  "src/store/tls.pg.test.ts",
  "test/{approval-recipes,gate,kafka,recipes}/**/*.test.ts",
  "test/{alerts,attribution,snapshots-and-undo}.pg.test.ts",
];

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
    projects: [
      // Loading the monitor's modules takes seconds, so most files share theirs.
      { test: { ...common, name: "shared", include: ["{src,test}/**/*.test.ts"], exclude: ISOLATED, isolate: false } },
      { test: { ...common, name: "isolated", include: ISOLATED } },
    ],
  },
});
