/** The real binary on a free port, with a folder of its own. */
import { spawn, type ChildProcess } from "node:child_process";
import { on, once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";
import type { Schema } from "../../src/api/client";
import { binary } from "../../scripts/programs.mjs";
import { exportRequest, type Span } from "./spans";

const QUICK_SETTLING = 'findings.settle_after = "200ms"\nfindings.incomplete_after = "1h"\n';
const SPANS_PER_REQUEST = 10_000;

export class Server {
  url = "";
  /** The first key, if the server needs keys. */
  key = "";
  private readonly home = mkdtempSync(join(tmpdir(), "hopscope-ui-"));
  private process?: ChildProcess;

  async start(command: "serve" | "demo", config = "", env: Record<string, string> = {}) {
    writeFileSync(join(this.home, "hopscope.toml"), QUICK_SETTLING + config);
    const flags = ["--port", "0", "--grpc-port", "0", "--log", "error"];
    const child = spawn(binary, [command, ...flags], { cwd: this.home, env, stdio: ["ignore", "pipe", "inherit"] });
    this.process = child;
    for await (const [line] of on(createInterface(child.stdout), "line", { close: ["close"] }) as AsyncIterable<
      [string]
    >) {
      this.url ||= /http:\/\/[\d.:]+/.exec(line)?.[0] ?? "";
      this.key ||= /\bhsk_\S+/.exec(line)?.[0] ?? "";
      if (this.url && (this.key || !config.includes("require_keys"))) return this;
    }
    throw new Error(`${binary} ${command} did not start`);
  }

  async stop() {
    if (this.process?.exitCode === null && this.process.kill()) await once(this.process, "exit");
    rmSync(this.home, { recursive: true, force: true });
  }

  async request<T>(path: string, body?: unknown, headers: Record<string, string> = {}): Promise<T> {
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      body: body ? JSON.stringify(body) : undefined,
      headers: {
        "content-type": "application/json",
        ...(this.key && { authorization: `Bearer ${this.key}` }),
        ...headers,
      },
    });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return (await response.json()) as T;
  }

  /** Returns once the runs are in the list, which may lag a little behind ingest. */
  async send(spans: Span[], headers?: Record<string, string>) {
    for (let start = 0; start < spans.length; start += SPANS_PER_REQUEST) {
      await this.request("/v1/traces", exportRequest(spans.slice(start, start + SPANS_PER_REQUEST)), headers);
    }
    const unlisted = async () => {
      const { runs } = await this.request<Schema["RunList"]>("/api/runs?q=is:any&limit=1000", undefined, headers);
      return new Set(spans.map(({ trace }) => trace).filter((trace) => runs.every((run) => run.trace_id !== trace)));
    };
    await expect.poll(unlisted).toEqual(new Set());
  }
}
