import { expect } from "@playwright/test";
import { Span } from "./support/spans";
import { pageOf, spanPanel, test } from "./support/test";

const [AGENTS, SPANS] = [99, 100_000];
const ROW_HEIGHT = 28;

test("a run of 100,000 spans opens, scrolls, and has a row for every span", async ({ page, server }) => {
  const root = Span.workflow("crawl", "Crawl everything", [0, SPANS]);
  const spans = [root];
  for (let agent = root; spans.length < SPANS;) {
    const at = spans.length;
    if ((at - 1) % Math.ceil(SPANS / AGENTS) === 0)
      spans.push((agent = root.agent(`worker ${at}`, [at, Math.min(SPANS, at + SPANS / AGENTS + 1) | 0])));
    else spans.push(agent.step(`page ${at}`, [at, at + 1], { "gen_ai.operation.name": "retrieval" }));
  }
  await server.send(spans);
  await page.goto(pageOf(root));
  await expect(page.getByRole("button", { name: "Waterfall 100,000" })).toBeVisible();
  const [tree, rows] = [page.getByRole("tree"), page.getByRole("treeitem")];
  expect((await tree.boundingBox())?.height).toBeCloseTo(SPANS * ROW_HEIGHT, 0);

  // Wherever it is scrolled to, the rows there are the right spans, and few others are in the page.
  for (const position of [1, 2, 3, 4, 5, 6, 7].map((eighth) => (SPANS * eighth) / 8).concat(SPANS - 1)) {
    await page.locator(".scroller").evaluate((scroller, top) => scroller.scrollTo(0, top), position * ROW_HEIGHT);
    await expect(rows.getByText(spans[position]?.name ?? "", { exact: true })).toBeInViewport();
    expect(await rows.count()).toBeLessThan(80);
  }

  await page.getByLabel("Search this run").fill("page 54321");
  await expect(page.getByText(/^1\+? found$/)).toBeVisible();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("treeitem", { selected: true })).toBeInViewport();
  await expect(spanPanel(page).getByRole("heading").first()).toHaveText("page 54321");
  await page.keyboard.press("Escape");
  await page.keyboard.press("End");
  await expect(page.getByRole("treeitem", { name: "page 99999", selected: true })).toBeInViewport();
});
