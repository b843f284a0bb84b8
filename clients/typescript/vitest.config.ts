import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

const test = {
  // One worker for all the files takes the least CPU time.
  pool: "threads",
  isolate: false,
  maxWorkers: 1,
  testTimeout: 200_000,
  restoreMocks: true,
  unstubEnvs: true,
  unstubGlobals: true,
} as const;

// For the manual's example.
const alias = { "moorlog/ai": resolve("src/ai.ts") };

export default defineConfig({
  test: {
    projects: [
      { test: { ...test, name: "unit", include: ["test/*.test.ts"] } },
      // These need a running Moorlog, which tests/typescript starts.
      { test: { ...test, name: "stack", include: ["test/stack/*.test.ts"], alias } },
    ],
  },
});
