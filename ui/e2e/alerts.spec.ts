import { expect } from "@playwright/test";
import { loopingRun, simpleRun } from "./support/spans";
import { listen } from "./support/stub";
import { expectAccessible, spanPanel, test as base } from "./support/test";

const test = base.extend({
  config: async ({}, use) => {
    const sink = await listen(() => ({ status: 500, body: "down" }));
    await use(
      `[[alerts.sinks]]\nname = "pager"\nkind = "slack"\nurl = "${sink.url}"\n[[alerts.budgets]]\nname = "Tiny"\nperiod = "month"\nusd = 0.00001`,
    );
    sink.close();
  },
});

test("an alert arrives live, opens its span, and can be acknowledged and silenced", async ({ page, server }) => {
  await page.goto("/alerts?kind=loop");
  await expect(page.getByText("No open alerts")).toBeVisible();
  await server.send(loopingRun("Looping"));
  await page.getByRole("link", { name: /Loop: researcher/ }).click();
  await expect(spanPanel(page)).toContainText("cold climates");
  await page.goBack();

  await page.getByRole("button", { name: "Silence alerts like this" }).click();
  await page.getByLabel("Reason").fill("Fix on its way");
  await expectAccessible(page);
  await page.getByRole("button", { name: "Silence", exact: true }).click();
  await expect(page.getByRole("listitem").filter({ hasText: "Fix on its way" })).toContainText("agent: researcher");
  await page.getByRole("button", { name: "End", exact: true }).click();
  await expect(page.getByText("Nothing is silenced.")).toBeVisible();

  await page.getByRole("button", { name: "Acknowledge", exact: true }).click();
  await expect(page.getByText("No open alerts")).toBeVisible();
  await page.getByRole("button", { name: "Acknowledged" }).click();
  await expect(page.getByRole("button", { name: "Reopen" })).toBeVisible();
});

test("a spent budget and a failing sink are shown", async ({ page, server }) => {
  const spending = simpleRun("Dear");
  // Within this month, even in its first minutes.
  for (const span of spending) span.epoch = Date.now();
  await server.send([...spending, ...loopingRun("Looping")]);
  await page.goto("/alerts");
  await expect(page.getByRole("listitem").filter({ hasText: "Failing" })).toContainText("500");
  await page.reload();
  await expect(page.locator(".budget")).toContainText("Exceeded");
  await expectAccessible(page);
});
