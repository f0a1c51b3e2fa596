/** The span processor: repeats a scope's attributes on every span in it, exports, and feeds the brake. */

import { trace, type Context } from '@opentelemetry/api';
import type { ReadableSpan, Span, SpanProcessor } from '@opentelemetry/sdk-trace-base';

import { Brake } from './brake';
import { Exporter, type Server } from './exporter';
import { AGENT_BUDGET, AGENT_NAME, getFrame } from './frame';

export class Processor implements SpanProcessor {
  readonly brake?: Brake;
  readonly #exporter: Exporter;
  readonly #watched = new WeakSet<ReadableSpan>();

  constructor(server: Server, brake: boolean) {
    this.#exporter = new Exporter(server);
    if (brake) this.brake = new Brake(server, () => this.#exporter.flush());
  }

  onStart(span: Span, parentContext: Context): void {
    const frame = getFrame(parentContext);
    if (!frame) return;
    // A framework may run an agent of its own inside ours. Its spans get its name, and not our agent's budget.
    const parent = trace.getSpan(parentContext) as Partial<ReadableSpan> | undefined;
    const agent = span.attributes[AGENT_NAME] ?? parent?.attributes?.[AGENT_NAME] ?? frame.agent;
    if (agent !== undefined) span.setAttribute(AGENT_NAME, agent);
    for (const [key, value] of Object.entries(frame.attributes)) {
      const withheld = agent !== frame.agent && key.startsWith(AGENT_BUDGET);
      if (!withheld && !(key in span.attributes)) span.setAttribute(key, value);
    }
    if (this.brake) {
      this.#watched.add(span);
      this.brake.opened(span.spanContext().traceId);
    }
  }

  onEnd(span: ReadableSpan): void {
    this.#exporter.add(span);
    if (this.brake && this.#watched.delete(span)) this.brake.closed(span.spanContext().traceId);
  }

  forceFlush(): Promise<void> {
    return this.#exporter.flush();
  }

  shutdown(): Promise<void> {
    return this.#exporter.flush();
  }
}
