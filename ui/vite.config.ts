import react from "@vitejs/plugin-react";
import { defineConfig } from "vitest/config";

const server = process.env.HOPSCOPE_URL ?? "http://127.0.0.1:4318";
// The server turns away other origins, so in development the proxy speaks as the server's own page.
const proxy = { "/api": { target: server, changeOrigin: true, headers: { origin: server } } };

const SMALL_AND_SHARED =
  /lucide-react|@tanstack|src\/(api|lib)\/|src\/components\/(?!Chart|AgentGraph|graphLayout|TextDiff|Markdown|Body|Messages)/;

export default defineConfig({
  plugins: [react()],
  server: { proxy, fs: { allow: [".", "../examples"] } },
  build: {
    outDir: "../crates/hopscope/ui-bundle",
    emptyOutDir: true,
    cssCodeSplit: false,
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    // Without this, each icon and helper that two pages share is a request of its own.
    rolldownOptions: { output: { codeSplitting: { groups: [{ name: "common", test: SMALL_AND_SHARED }] } } },
    license: { fileName: "licenses.md" },
  },
  test: { include: ["src/**/*.test.ts"], testTimeout: 60_000 },
});
