// Where the tests and scripts find the server and the browser.
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

/** A relative HOPSCOPE_BIN starts at the repository's root. */
export const binary = resolve(import.meta.dirname, "../..", process.env.HOPSCOPE_BIN ?? "target/debug/hopscope");

export function chromiumOptions() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("no chromium on PATH; install it or set CHROMIUM");
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  return { executablePath, args };
}
