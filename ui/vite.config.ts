import react from "@vitejs/plugin-react";
import { defineConfig } from "vitest/config";

const server = process.env.HOPSCOPE_URL ?? "http://127.0.0.1:4318";
// The server turns away other origins, so in development the proxy speaks as the server's own page.
const proxy = { "/api": { target: server, changeOrigin: true, headers: { origin: server } } };

export default defineConfig({
  plugins: [react()],
  server: { proxy, fs: { allow: [".", "../examples"] } },
  build: {
    outDir: "../crates/hopscope/ui-bundle",
    emptyOutDir: true,
    cssCodeSplit: false,
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
  },
  test: { include: ["src/**/*.test.ts"], testTimeout: 60_000 },
});
