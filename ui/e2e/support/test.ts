import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { Server } from "./server";
import type { Span } from "./spans";

interface Fixtures {
  /** The text of `hopscope.toml`. */
  config: string;
  server: Server;
}

/** Each test has a server of its own, and fails if its page throws, breaks the security policy or leaves the server. */
export const test = base.extend<Fixtures>({
  config: ["", { option: true }],
  server: async ({ config }, use) => {
    const server = await new Server().start("serve", config);
    await use(server);
    await server.stop();
  },
  baseURL: ({ server }, use) => use(server.url),
  page: async ({ page, server }, use) => {
    const problems: string[] = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) problems.push(message.text());
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(server.url) && !/^(data|blob):/.test(request.url()))
        problems.push(`fetched ${request.url()}`);
    });
    await use(page);
    expect(problems).toEqual([]);
  },
});

export const pageOf = (span: Span) => `/runs/${span.trace}${span.parent ? `?span=${span.id}` : ""}`;

export const spanPanel = (page: Page) => page.getByRole("complementary", { name: "Span" });

export const runRows = (page: Page) => page.getByRole("table", { name: "Runs" }).getByRole("link");

export async function expectAccessible(page: Page) {
  await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
  const { violations } = await new AxeBuilder({ page }).options({ resultTypes: ["violations"] }).analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect
    .soft(
      serious.flatMap(({ id, nodes }) =>
        nodes.slice(0, 3).map((node) => `${id}: ${node.html} ${node.failureSummary ?? ""}`),
      ),
      page.url(),
    )
    .toEqual([]);
}
