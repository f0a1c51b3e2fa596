/** Every page on the demo data. */
import { expect } from "@playwright/test";
import type { Schema } from "../src/api/client";
import { Server } from "./support/server";
import { expectAccessible, runRows, test as base } from "./support/test";

const demo = new Server();
const test = base.extend({ server: demo });
const find = async (q: string) => (await demo.request<Schema["RunList"]>(`/api/runs?q=${encodeURIComponent(q)}`)).runs;

test.beforeAll(async () => {
  await demo.start("demo");
  await expect
    .poll(async () => (await find("finding:loop hops>1 since:7d -is:open")).length, { timeout: 200_000 })
    .toBeGreaterThan(1);
});
test.afterAll(() => demo.stop());

for (const colorScheme of ["light", "dark"] as const) {
  test(`every page fits 1280 px and passes axe in the ${colorScheme} theme`, async ({ page }) => {
    test.slow();
    const [a, b] = (await find("finding:loop hops>1")).map((run) => run.trace_id);
    const run = await demo.request<Schema["Run"]>(`/api/runs/${a ?? ""}`);
    const call = `/runs/${run.trace_id}?span=${run.spans.find((span) => span.kind === "llm")?.span_id ?? ""}`;
    const pages = {
      "/": "Mean overall score",
      "/runs": "Started",
      "/agents": "Invocations",
      "/cost": "Share of cost",
      "/threads": "First to last",
      "/alerts": "Delivery",
      "/evals": "Datasets",
      [`/diff?a=${a ?? ""}&b=${b ?? ""}`]: "Only differences",
      "/sql?query=SELECT+*+FROM+runs+LIMIT+5": "5 rows",
      "/health": "Instrumentation health",
      "/connect": "Latest run",
      [call]: "Assistant",
      [`${call}&view=graph&tab=details`]: "gap",
      [`${call}&view=hops&tab=attributes`]: "Mark what changed",
      [`${call}&view=transcript`]: "earlier message",
      [`${call}&view=scores`]: "overall",
    };
    await page.emulateMedia({ colorScheme });
    for (const [path, text] of Object.entries(pages)) {
      await page.goto(path);
      await expect(page.getByRole("main")).toContainText(text);
      await expect(page.getByRole("banner").getByText("Demo data")).toBeVisible();
      await expectAccessible(page);
      await expect(page.locator(".empty[role=alert]"), path).toHaveCount(0);
      const overflows = await page
        .locator("html, .scroller")
        .evaluateAll((all) => all.some((box) => box.scrollWidth > box.clientWidth));
      expect(overflows, path).toBe(false);
    }
  });
}

test("every chart clicks through to its runs", async ({ page }) => {
  for (const [path, charts] of [
    ["/", 4],
    ["/cost", 1],
  ] as const) {
    for (let chart = 0; chart < charts; chart++) {
      await page.goto(path);
      await expect(page.locator(".u-over")).toHaveCount(charts);
      await page.locator(".u-over").nth(chart).click();
      await expect(page).toHaveURL(/\/runs\?q=since.+until/);
      const [newest] = await find(new URL(page.url()).searchParams.get("q") ?? "");
      await expect(runRows(page).first()).toHaveAttribute("href", new RegExp(newest?.trace_id ?? "no run"));
    }
  }
});

test("the keyboard goes from the overview to a span, and the theme is remembered", async ({ page }) => {
  await page.goto("/");
  await page.getByRole("button", { name: "Use the dark theme" }).click();
  await page.keyboard.type("gr");
  await expect(runRows(page).first()).toBeVisible();
  await page.keyboard.type("jj");
  await expect(runRows(page).nth(1)).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("treeitem").first()).toBeVisible();
  await page.keyboard.type("j");
  await expect(page.getByRole("treeitem").first()).toHaveAttribute("aria-selected", "true");
  await page.reload();
  await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
  await expect(page.getByRole("treeitem").first()).toHaveAttribute("aria-selected", "true");
});
