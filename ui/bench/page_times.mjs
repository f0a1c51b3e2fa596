// Times a cold browser from navigation to usable content, for a product's run list and for one run's page.
//
//     node bench/page_times.mjs BASE_URL {hopscope,phoenix,mlflow} TRACE_ID
//
// Usable means that several rows of real data are in the page: runs in the list, and spans in the run's tree.
// Each load has a new browser profile, so nothing is cached. Each page is loaded once before it is timed,
// which warms the server.
import { chromium } from "@playwright/test";
import { chromiumOptions } from "../scripts/programs.mjs";

const USABLE_ROWS = 3;
const LIMIT_MS = 120_000;
const PHOENIX_DEFAULT_PROJECT = "/projects/UHJvamVjdDox";

const PRODUCTS = {
  hopscope: (id) => ({
    list: { path: "/runs", row: "[role=row] a[href^='/runs/']" },
    run: { path: `/runs/${id}`, row: "[role=treeitem]" },
  }),
  phoenix: (id) => ({
    list: { path: `${PHOENIX_DEFAULT_PROJECT}/traces`, row: "tr a[href*='/traces/']" },
    run: { path: `${PHOENIX_DEFAULT_PROJECT}/traces/${id}`, row: "[data-testid=span-controls]" },
  }),
  mlflow: (id) => ({
    list: { path: "/#/experiments/0/traces", row: "[role=row] a[href*='traceId=tr-']" },
    run: { path: `/#/experiments/0/traces?selectedEvaluationId=tr-${id}`, row: "[data-testid^=timeline-tree-node-]" },
  }),
};

/** Runs in the page. It answers with the page's own clock, which starts at navigation. */
function usableAt({ row, rows }) {
  return globalThis.document.querySelectorAll(row).length >= rows && performance.now();
}

async function load(browser, url, row) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 } });
  const page = await context.newPage();
  await page.goto(url, { waitUntil: "commit", timeout: LIMIT_MS });
  const time = await page.waitForFunction(usableAt, { row, rows: USABLE_ROWS }, { timeout: LIMIT_MS });
  const ms = Math.round(await time.jsonValue());
  await context.close();
  return ms;
}

const [baseUrl, product, traceId] = process.argv.slice(2);
if (!traceId || !Object.hasOwn(PRODUCTS, product)) {
  console.error(`usage: page_times.mjs BASE_URL {${Object.keys(PRODUCTS).join(",")}} TRACE_ID`);
  process.exit(2);
}

const browser = await chromium.launch(chromiumOptions());
try {
  const figures = {};
  for (const [name, { path, row }] of Object.entries(PRODUCTS[product](traceId))) {
    const url = baseUrl.replace(/\/$/, "") + path;
    await load(browser, url, row);
    figures[`${name}_ms`] = await load(browser, url, row);
  }
  console.log(JSON.stringify(figures));
} finally {
  await browser.close();
}
