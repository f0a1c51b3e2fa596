/** The run's id, for joining it with logs and with a provider's records. */

import { isSpanContextValid, trace } from '@opentelemetry/api';

/** The current run's id. */
export function traceId(): string | undefined {
  return traceMetadata().trace_id;
}

/** `trace_id` and `span_id`, for a model request's metadata or pino's `mixin`. Empty outside a run. */
export function traceMetadata(): Record<string, string> {
  const ids = trace.getActiveSpan()?.spanContext();
  return ids && isSpanContextValid(ids) ? { trace_id: ids.traceId, span_id: ids.spanId } : {};
}

/** Ends every message that `target` logs inside a run with `trace_id=…`. */
export function traceConsole(target: Console = console): void {
  for (const level of ['debug', 'log', 'info', 'warn', 'error'] as const) {
    const write = target[level].bind(target);
    target[level] = (...args: unknown[]) => {
      const id = traceId();
      write(...(id ? [...args, `trace_id=${id}`] : args));
    };
  }
}
