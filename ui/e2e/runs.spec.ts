import { expect } from "@playwright/test";
import { loopingRun, simpleRun } from "./support/spans";
import { expectAccessible, pageOf, runRows, spanPanel, test } from "./support/test";

test("first use shows real set-ups, and turns live at the first span", async ({ page, server }) => {
  await page.goto("/runs");
  await expect(page.getByText("Waiting for the first span")).toBeVisible();
  await page.getByRole("link", { name: "Vercel AI SDK" }).click();
  await expect(page.getByRole("main")).toContainText(`export OTEL_EXPORTER_OTLP_ENDPOINT=${server.url}`);
  await expect(page.getByRole("main")).toContainText("registerTelemetry");
  await server.send(simpleRun("The first question"));
  await expect(runRows(page)).toHaveText(["The first question"]);
});

test("the filter completes from the data, drives the statistics and can be saved", async ({ page, server }) => {
  await server.send([...simpleRun("Plain"), ...loopingRun("Looping")]);
  await page.goto("/runs");
  await expect(runRows(page)).toHaveText(["Looping", "Plain"]);
  await page.keyboard.type("/ag");
  await page.getByRole("option", { name: "agent:" }).click();
  await page.keyboard.type("res");
  await expect(page.getByRole("option")).toHaveText(["agent:researcher"]);
  await expectAccessible(page);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(runRows(page)).toHaveText(["Looping"]);
  await expect(page.locator(".stat").first()).toHaveText("Runs1");

  await page.getByRole("button", { name: "Save view" }).click();
  await page.getByLabel("Name").fill("Research");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toBeHidden();
  await page.goto("/runs");
  await page.getByRole("link", { name: "Research", exact: true }).click();
  await expect(page.getByRole("combobox", { name: "Filter" })).toHaveValue("agent:researcher");
});

test("a bad filter, no match and a lost server each say what they are", async ({ page, server }) => {
  await server.send(simpleRun("Plain"));
  await page.goto("/runs?q=status:sideways");
  await expect(page.getByRole("alert").last()).toContainText("sideways");
  await page.goto("/runs?q=agent:nobody");
  await expect(page.getByText("No runs match")).toBeVisible();
  await server.stop();
  await page.getByRole("button", { name: "24h" }).click();
  await expect(page.getByRole("alert").last()).toContainText("cannot be reached");
});

test("the list sorts and pages, and a run steps through it", async ({ page, server }) => {
  await server.send(Array.from({ length: 130 }, (_, number) => simpleRun(`Question ${number}`, 1000 - number)).flat());
  await page.goto("/runs");
  await expect(runRows(page).first()).toHaveText("Question 129");
  await expect(async () => {
    await page.locator(".list-end").scrollIntoViewIfNeeded();
    await expect(runRows(page).last()).toHaveText("Question 0", { timeout: 500 });
  }).toPass();
  await page.goto("/runs");
  await page.getByRole("button", { name: "Duration" }).click();
  await expect(runRows(page).first()).toHaveText("Question 0");
  await runRows(page).first().click();
  await page.getByRole("button", { name: "Next run" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Question 1");
  await page.keyboard.press("[");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Question 0");
});

test("the live tail shows new runs, and a text search opens the span that matched", async ({ page, server }) => {
  await server.send(simpleRun("Old"));
  await page.goto("/runs?live=1");
  await expect(runRows(page)).toHaveText(["Old"]);
  await server.send(loopingRun("New"));
  await expect(runRows(page)).toHaveText(["New", "Old"]);
  await page.goto("/runs?q=climates");
  await runRows(page).click();
  await expect(spanPanel(page)).toContainText("cold climates");
});

test("SQL keeps big integers, and reports its errors", async ({ page }) => {
  await page.goto("/sql");
  await page.getByLabel("Query").fill("SELECT 9007199254740993 AS big");
  await page.keyboard.press("Control+Enter");
  await expect(page.getByRole("cell")).toHaveText("9007199254740993");
  await page.getByLabel("Query").fill("SELECT nonsense FROM runs");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await expect(page.getByRole("alert")).toContainText("nonsense");
});

test("runs are pinned, and deleted singly or by filter", async ({ page, server }) => {
  const [kept, single] = [simpleRun("Kept"), simpleRun("Single")];
  await server.send([...kept, ...single, ...loopingRun("First"), ...loopingRun("Second")]);
  await page.goto(pageOf(kept[0]));
  await page.getByRole("button", { name: "Pin" }).click();
  await expect(page.getByRole("button", { name: "Pin" })).toHaveAttribute("aria-pressed", "true");
  await page.goto(pageOf(single[0]));
  await page.getByRole("button", { name: "Delete the run" }).click();
  await page.getByRole("button", { name: "Delete", exact: true }).click();
  await expect(runRows(page)).toHaveText(["Second", "First", "Kept"]);

  await page.goto("/runs?q=workflow:research");
  await page.getByRole("button", { name: "Delete these runs" }).click();
  await page.getByLabel("Type 2 to confirm").fill("3");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("not the number");
  await page.getByLabel("Type 2 to confirm").fill("2");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toContainText("Erased 2 runs");
  await page.goto("/runs");
  await expect(runRows(page)).toHaveText(["Kept"]);
  await expect(page.getByRole("img", { name: "Pinned" })).toBeVisible();
});
