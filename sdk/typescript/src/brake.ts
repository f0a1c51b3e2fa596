/** Asks the server, in the background, whether the runs in this process should stop. */

import { context, ROOT_CONTEXT } from '@opentelemetry/api';
import { suppressTracing } from '@opentelemetry/core';

import { BrakeError, messageOf, type BrakeReason } from './errors';
import type { Server } from './exporter';

/** Between rounds, which lets a burst of spans share one. */
const PAUSE_MS = 50;
/** A run that is quiet here may be looping in another process. */
const IDLE_POLL_MS = 1000;
const TIMEOUT_MS = 2000;
const MAX_VERDICTS = 1024;

export class Brake {
  readonly #verdicts = new Map<string, BrakeReason[]>();
  readonly #spansOpen = new Map<string, number>();
  readonly #due = new Set<string>();
  #scheduled = false;
  #failing = false;

  constructor(
    private readonly server: Server,
    private readonly flush: () => Promise<void>,
  ) {
    setInterval(() => this.#spansOpen.forEach((_, traceId) => this.#ask(traceId)), IDLE_POLL_MS).unref();
  }

  check(traceId: string): void {
    const reasons = this.#verdicts.get(traceId);
    if (reasons) throw new BrakeError(reasons);
  }

  opened(traceId: string): void {
    const open = this.#spansOpen.get(traceId) ?? 0;
    this.#spansOpen.set(traceId, open + 1);
    if (open === 0) this.#ask(traceId); // work handed to this process may already be stopped
  }

  closed(traceId: string): void {
    const open = this.#spansOpen.get(traceId) ?? 0;
    if (open > 1) this.#spansOpen.set(traceId, open - 1);
    else this.#spansOpen.delete(traceId);
    this.#ask(traceId);
  }

  #ask(traceId: string): void {
    if (this.#verdicts.has(traceId)) return;
    this.#due.add(traceId);
    if (!this.#scheduled) this.#schedule();
  }

  #schedule(): void {
    this.#scheduled = true;
    const round = () => void context.with(suppressTracing(ROOT_CONTEXT), () => this.#round());
    setTimeout(round, this.#failing ? IDLE_POLL_MS : PAUSE_MS).unref();
  }

  async #round(): Promise<void> {
    const due = [...this.#due];
    this.#due.clear();
    try {
      await this.flush();
      for (const traceId of due) await this.#poll(traceId);
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) {
        process.emitWarning(`the brake is off until ${this.server.url} answers: ${messageOf(error)}`, 'Hopscope');
      }
      this.#failing = true;
    }
    this.#scheduled = false;
    if (this.#due.size > 0) this.#schedule();
  }

  async #poll(traceId: string): Promise<void> {
    const { url, headers } = this.server;
    const response = await fetch(`${url}/api/runs/${traceId}/brake`, {
      headers,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const body = await response.text();
    if (!response.ok) throw new Error(`status ${response.status}`);
    const { stop, reasons } = JSON.parse(body) as { stop: boolean; reasons: BrakeReason[] };
    if (!stop) return;
    this.#verdicts.set(traceId, [...reasons]);
    const [oldest] = this.#verdicts.keys();
    if (oldest && this.#verdicts.size > MAX_VERDICTS) this.#verdicts.delete(oldest);
  }
}
