import { expect } from "@playwright/test";
import type { Schema } from "../src/api/client";
import { simpleRun } from "./support/spans";
import { expectAccessible, pageOf, runRows, test } from "./support/test";

test("each project shows its own runs", async ({ page, server }) => {
  await server.send(simpleRun("In the default project"));
  await server.send(simpleRun("In staging"), { "x-hopscope-project": "staging" });
  await page.goto("/runs");
  await expect(runRows(page)).toHaveText(["In the default project"]);
  await page.getByLabel("Project").selectOption("staging");
  await expect(runRows(page)).toHaveText(["In staging"]);

  const other = await page.context().newPage();
  await other.goto("/runs?project=default");
  await expect(runRows(other)).toHaveText(["In the default project"]);
  await page.getByRole("button", { name: "24h" }).click();
  await expect(page.locator(".async").last()).toHaveAttribute("aria-busy", "false");
  await expect(runRows(page)).toHaveText(["In staging"]);
});

test.describe("with keys", () => {
  test.use({ config: "server.require_keys = true" });

  test("signing in keeps the address, and a read key is offered no changes", async ({ page, server }) => {
    const spans = simpleRun("Private");
    await server.send(spans);
    const { key } = await server.request<Schema["MadeKey"]>("/api/keys", { scope: "read" });
    await page.goto(pageOf(spans[0]));
    await page.getByLabel("Key", { exact: true }).fill("hsk_wrong");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText("unknown or revoked");
    await expectAccessible(page);
    await page.getByLabel("Key", { exact: true }).fill(key);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Private");
    await expect(page.getByRole("button", { name: /Delete|Pin/ })).toHaveCount(0);
    await page.getByRole("button", { name: "Sign out" }).click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Sign in to Hopscope");
  });
});
