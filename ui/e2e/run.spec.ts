import { expect } from "@playwright/test";
import { loopingRun, simpleRun, Span } from "./support/spans";
import { pageOf, runRows, spanPanel, test } from "./support/test";

const PIXEL =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

test("two clicks lead from the list to the input of the agent at fault", async ({ page, server }) => {
  await server.send(loopingRun("Why so slow?"));
  await page.goto("/runs");
  await runRows(page).click();
  await page.getByRole("link", { name: /Loop: researcher called search/ }).click();
  await expect(spanPanel(page)).toContainText('"query": "cold climates"');
  await expect(page.getByRole("treeitem", { selected: true })).toContainText("search");
});

test("the waterfall folds noise and repeats, and zooms", async ({ page, server }) => {
  const [root, agent, call] = simpleRun("Fold");
  const wrapper = agent.step("RunnableSequence", [0, 60]);
  const reads = [0, 1, 2, 3, 4, 5].map((file) => wrapper.tool("read", `{"file":${file}}`, [file * 10, file * 10 + 10]));
  await server.send([root, agent, call, wrapper, ...reads]);
  await page.goto(pageOf(root));
  const rows = page.getByRole("treeitem");
  await expect(rows).toHaveCount(5);
  await rows.filter({ hasText: "5 more times" }).click();
  await expect(rows).toHaveCount(9);
  await page.getByLabel("Fold noise").click();
  await expect(rows.filter({ hasText: "RunnableSequence" })).toBeVisible();

  const read = rows.filter({ hasText: "read" }).first();
  const width = async () => (await read.locator(".bar").boundingBox())?.width ?? 0;
  const before = await width();
  await read.dblclick({ position: { x: 150, y: 10 } });
  await expect.poll(width).toBeGreaterThan(before * 20);
});

test("the views share one selection, and the hops show what changed", async ({ page, server }) => {
  const root = Span.workflow("trip", "Plan a trip");
  const [planner, booker, payer] = [
    root.agent("planner", [0, 200]),
    root.agent("booker", [300, 600]),
    root.agent("payer", [700, 1000]),
  ];
  const handoffs = [
    root.handoff("planner", "booker", "Book a train to Oslo", [200, 210]),
    root.handoff("booker", "payer", "Book a flight to Oslo", [600, 610]),
  ];
  await server.send([
    root,
    planner,
    booker,
    payer,
    ...handoffs,
    booker.call("Find a seat", "Seat **12A**", [300, 600]),
  ]);
  await page.goto(`${pageOf(root)}?view=graph`);
  await page.getByRole("group", { name: "Agent graph" }).getByRole("button", { name: "payer" }).click();
  await page.keyboard.press("3");
  const hop = page.locator(".hops > [aria-current=true]");
  await expect(hop.locator("del")).toHaveText("train");
  await expect(hop.locator("ins")).toHaveText("flight");
  await page.keyboard.press("4");
  await expect(page.locator(".agent-card", { hasText: "booker" }).locator("strong")).toHaveText("12A");
  await page.keyboard.type("/12a");
  await expect(page.getByText("1 found", { exact: true })).toBeVisible();
  await page.keyboard.press("Enter");
  await expect(spanPanel(page)).toContainText("Find a seat");
  await expect(spanPanel(page)).toContainText("$0.0000560");
});

test("trace text is never markup, and nothing remote is fetched", async ({ page, server }) => {
  const markup = `<img src="/pixel" onerror="document.title='run'">`;
  const answer = `${markup}\n\n![remote](${server.url}/remote.png) ![inline](${PIXEL}) [link](javascript:void(0))`;
  const root = Span.workflow(markup, markup);
  const agent = root.agent(markup, [0, 1000]);
  const call = agent.call(`${">".repeat(1400)} deep`, answer, [0, 1000]);
  await server.send([root, agent, call]);
  const fetched: string[] = [];
  page.on("request", (request) => fetched.push(new URL(request.url()).pathname));
  await page.goto(`${pageOf(call)}&view=graph`);
  await expect(spanPanel(page).getByRole("img", { name: "inline" })).toHaveJSProperty("naturalWidth", 1);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup);
  await expect(spanPanel(page).locator(".markdown")).toContainText(markup);
  await expect(spanPanel(page)).toContainText("not fetched");
  await expect(page.getByRole("main").locator("img")).toHaveCount(1);
  await expect(spanPanel(page).locator(".markdown a")).toHaveCount(0);
  expect(fetched.filter((path) => /pixel|remote/.test(path))).toEqual([]);
});

test("big integers keep their digits, and a redacted body says so", async ({ page, server }) => {
  const [root, agent] = simpleRun("Digits");
  const tool = agent.tool("lookup", '{"order":12345678901234567891}', [0, 10]);
  await server.send([
    root,
    agent,
    tool.with({ "app.row": 9007199254740993n, "app.note": `Bearer ${"k3y".repeat(12)}` }),
  ]);
  await page.goto(pageOf(tool));
  await expect(spanPanel(page)).toContainText('"order": 12345678901234567891');
  await expect(spanPanel(page)).toContainText("redacted before it was stored");
  await page.getByRole("button", { name: "Attributes" }).click();
  await expect(spanPanel(page)).toContainText("9007199254740993");
});

test("an open run grows, and then settles", async ({ page, server }) => {
  const [root, agent, call] = simpleRun("Growing");
  await server.send([call]);
  await page.goto(pageOf(root));
  await expect(page.getByText("Still open.")).toBeVisible();
  await expect(page.getByRole("treeitem")).toHaveCount(1);
  await server.send([agent, root]);
  await expect(page.getByRole("treeitem")).toHaveCount(3);
  await expect(page.getByText("No problems found.")).toBeVisible();
});

test("linked runs are shown as one, with each span's own bodies", async ({ page, server }) => {
  const [first, second] = [simpleRun("The sender"), simpleRun("The receiver")];
  second[0].link = first[1];
  await server.send([...first, ...second]);
  await expect(async () => {
    await page.goto(pageOf(first[0]));
    await page.getByRole("button", { name: "Show as one" }).click({ timeout: 3000 });
  }).toPass();
  await expect(page.getByRole("treeitem")).toHaveCount(6);
  await page.goto(`${page.url()}&span=${second[2].id}`);
  await expect(spanPanel(page)).toContainText("The receiver");
});

test("a diff names the first step that differs, and what changed in it", async ({ page, server }) => {
  const [a, b] = [simpleRun("Weather in Oslo"), simpleRun("Weather in Bergen")];
  await server.send([...a, ...b]);
  await page.goto(pageOf(a[0]));
  await page.getByRole("link", { name: "Compare" }).click();
  await page.getByRole("button", { name: "Choose" }).click();
  await page.getByRole("button", { name: "Weather in Bergen" }).click();
  await expect(page.locator("del")).toHaveText("Oslo");
  await expect(page.locator("ins")).toHaveText("Bergen");
});
