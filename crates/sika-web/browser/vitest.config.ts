import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    dir: "browser",
    // Each test goes on from where the one before it ended.
    bail: 1,
    reporters: "verbose",
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000 } },
  },
});
