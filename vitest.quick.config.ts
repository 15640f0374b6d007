import { defineConfig } from "vitest/config";

/** The tests that need no server, no build and no download. They share their modules, which saves most of the time. */
export default defineConfig({
  test: {
    include: ["src/**/*.test.ts"],
    exclude: ["**/*.pg.test.ts", "src/canary/**", "src/cli/**", "src/demo/**"],
    isolate: false,
    testTimeout: 60_000,
  },
});
