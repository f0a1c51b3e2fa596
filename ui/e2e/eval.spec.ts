import { expect } from "@playwright/test";
import { simpleRun } from "./support/spans";
import { listen } from "./support/stub";
import { expectAccessible, pageOf, spanPanel, test as base } from "./support/test";

interface JsonSchema {
  type?: string | string[];
  enum?: unknown[];
  properties?: Record<string, JsonSchema>;
}

/** An answer that fits the judge's schema, whatever that asks for. */
function fitting({ type, enum: choices, properties = {} }: JsonSchema): unknown {
  if (type === "object")
    return Object.fromEntries(Object.entries(properties).map(([name, part]) => [name, fitting(part)]));
  if (type === "integer" || type === "number") return 4;
  return choices?.[0] ?? (type === "boolean" ? true : "A scripted reason.");
}

function complete(request: string) {
  const { response_format } = JSON.parse(request) as { response_format?: { json_schema: { schema: JsonSchema } } };
  const content = response_format ? JSON.stringify(fitting(response_format.json_schema.schema)) : "A better answer.";
  const choices = [{ index: 0, finish_reason: "stop", message: { role: "assistant", content } }];
  return {
    status: 200,
    body: {
      id: crypto.randomUUID(),
      model: "gpt-4.1-mini",
      choices,
      usage: { prompt_tokens: 100, completion_tokens: 20 },
    },
  };
}

const test = base.extend({
  config: async ({}, use) => {
    const model = await listen(complete);
    await use(`eval.judge = "gpt-4.1-mini"\n[eval.models."gpt-4.1-mini"]\nurl = "${model.url}/v1"`);
    model.close();
  },
});

test("a model call is replayed in one click", async ({ page, server }) => {
  const spans = simpleRun("Replay me");
  await server.send(spans);
  await page.goto(pageOf(spans[2]));
  await spanPanel(page).getByRole("button", { name: "Replay call" }).click();
  await expect(page.getByRole("dialog").locator("ins").last()).toContainText("better");
  await expectAccessible(page);
  await page.getByRole("dialog").getByRole("link", { name: /^Run / }).click();
  await expect(page.getByRole("link", { name: /Replay of/ })).toBeVisible();
});

test("a judge and a person score a run, and their agreement is shown", async ({ page, server }) => {
  const spans = simpleRun("Judge me");
  await server.send(spans);
  await page.goto(pageOf(spans[0]));
  await page.getByRole("button", { name: "Judge" }).click();
  await page.getByLabel("quality").check();
  await page.getByRole("dialog").getByRole("button", { name: "Judge" }).click();
  await page.getByRole("button", { name: "Done" }).click();
  await expect(page.locator(".score", { hasText: /^accuracy/ })).toContainText("4A scripted reason.");

  await page.getByRole("button", { name: "Note on the run" }).click();
  await page.getByLabel("What went wrong").fill("It made up a source");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.locator(".score", { hasText: "note" })).toContainText("It made up a source");
  await page.getByRole("button", { name: "Withdraw note" }).click();
  await expect(page.locator(".score", { hasText: "note" })).toHaveCount(0);
  await page.getByRole("button", { name: "Bad run" }).click();
  await expect(page.getByRole("button", { name: "Bad run" })).toHaveAttribute("aria-pressed", "true");
  await page.getByRole("link", { name: "Evals" }).click();
  await expect(page.getByRole("listitem").filter({ hasText: "thumbs and overall" })).toContainText("judge kinder in 1");
});

test("a run becomes a case, which is replayed against what it expects, exported and imported", async ({
  page,
  server,
}) => {
  const spans = simpleRun("Keep me");
  await server.send(spans);
  await page.goto(pageOf(spans[0]));
  await page.getByRole("button", { name: "Add the run to a dataset" }).click();
  await page.getByLabel("Dataset, new or existing").fill("regressions");
  await page.getByLabel("Must contain").fill("Oslo");
  await page.getByRole("button", { name: "Add", exact: true }).click();
  await page.getByRole("link", { name: "regressions" }).click();
  await expect(page.getByRole("listitem").filter({ hasText: "Keep me" })).toContainText("1 expectation");
  await expectAccessible(page);

  await page.getByRole("button", { name: "Replay case" }).click();
  await page.getByRole("button", { name: "Replay", exact: true }).click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("Oslo");
  await page.keyboard.press("Escape");

  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Export" }).click()]);
  await page.getByRole("button", { name: "Import" }).click();
  await page.getByLabel("Dataset, new or existing").fill("copy");
  await page.getByLabel("JSON Lines").setInputFiles(await file.path());
  await page.getByRole("dialog").getByRole("button", { name: "Import" }).click();
  await expect(page.getByRole("dialog")).toContainText("Added 1 case to copy");
});
