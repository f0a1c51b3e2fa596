// Times each page of the dashboard in a cold browser, from navigation until nothing on it is loading.
//
//     node bench/every_page.mjs BASE_URL PATH...
import { chromium } from "@playwright/test";
import { chromiumOptions } from "../scripts/programs.mjs";

/** One answer may lead to another question, so a page has to stay whole for this long. */
const STAYS_MS = 400;

/** Runs in the page. It answers with the page's own clock, which starts at navigation. */
function wholeSince(staysMs) {
  const { document } = globalThis;
  const isWhole = document.querySelector("main *") && !document.querySelector("[aria-label=Loading]");
  globalThis.wholeSince = isWhole ? (globalThis.wholeSince ?? performance.now()) : undefined;
  return performance.now() - globalThis.wholeSince > staysMs && globalThis.wholeSince;
}

const [baseUrl, ...paths] = process.argv.slice(2);
const browser = await chromium.launch(chromiumOptions());
try {
  const times = [];
  // The first load also warms the browser.
  for (const path of [paths[0], ...paths]) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    page.on("response", (response) => {
      if (response.status() >= 400) throw new Error(`${path}: ${response.url()} answered ${response.status()}`);
    });
    await page.goto(baseUrl + path, { waitUntil: "commit" });
    times.push(await (await page.waitForFunction(wholeSince, STAYS_MS, { timeout: 120_000 })).jsonValue());
    await page.close();
  }
  console.log(JSON.stringify(times.slice(1)));
} finally {
  await browser.close();
}
