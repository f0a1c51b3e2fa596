import { defineConfig } from "@playwright/test";
import { chromiumOptions } from "./scripts/programs.mjs";

// The limits are far beyond any real delay: nothing here is timed.
export default defineConfig({
  testDir: "e2e",
  workers: 1,
  timeout: 240_000,
  expect: { timeout: 60_000 },
  forbidOnly: true,
  reporter: "list",
  use: {
    viewport: { width: 1280, height: 800 },
    actionTimeout: 60_000,
    screenshot: "only-on-failure",
    launchOptions: chromiumOptions(),
  },
});
