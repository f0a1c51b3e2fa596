/** Carries the context by hand where nothing else does: queues, callbacks, HTTP, subprocesses and MCP. */

import { context, defaultTextMapGetter, defaultTextMapSetter, ROOT_CONTEXT, type Context } from '@opentelemetry/api';
import { W3CBaggagePropagator, W3CTraceContextPropagator } from '@opentelemetry/core';

import { AGENT_BUDGET, AGENT_NAME, getFrame, isAmount, isCount, RUN_BUDGET, setFrame, THREAD } from './frame';
import { within } from './setup';

/** A context as header names and values. */
export type Carrier = Record<string, string>;

export const TRACE_CONTEXT = new W3CTraceContextPropagator();
const BAGGAGE = new W3CBaggagePropagator();
const SCOPE = 'hopscope-scope';
const KEYS = ['traceparent', 'tracestate', 'baggage', SCOPE];

/** Only `traceparent` and `tracestate`: the headers for a model request, or any other third party. */
export function traceHeaders(source: Context = context.active()): Carrier {
  const carrier: Carrier = {};
  TRACE_CONTEXT.inject(source, carrier, defaultTextMapSetter);
  return carrier;
}

/** The context, with the agent's name and budgets, for HTTP headers, a queue's message or MCP's `_meta`. */
export function inject(): Carrier {
  const carrier = traceHeaders();
  BAGGAGE.inject(context.active(), carrier, defaultTextMapSetter);
  const frame = getFrame(context.active());
  if (frame) {
    const fields = Object.entries({ ...frame.attributes, hops: frame.hops ?? 0 });
    carrier[SCOPE] = new URLSearchParams(
      fields.map(([key, value]): [string, string] => [key, String(value)]),
    ).toString();
  }
  return carrier;
}

/** The environment for a subprocess: this one's, with `TRACEPARENT` and the rest of the context. */
export function environ(): Record<string, string | undefined> {
  const carrier = inject();
  return {
    ...process.env,
    ...Object.fromEntries(KEYS.map((key) => [key.toUpperCase().replace('-', '_'), carrier[key]])),
  };
}

/** Does `work` in the trace in `carrier`: headers, a message, `_meta` or `process.env`. Without one, nothing changes. */
export function resume<T>(carrier: Headers | Record<string, unknown> | undefined, work: () => T): T {
  const found: Carrier = {};
  for (const [key, value] of carrier instanceof Headers ? carrier : Object.entries(carrier ?? {})) {
    if (typeof value === 'string' || Buffer.isBuffer(value)) found[key.toLowerCase().replace('_', '-')] = String(value);
  }
  const remote = TRACE_CONTEXT.extract(ROOT_CONTEXT, found, defaultTextMapGetter);
  if (remote === ROOT_CONTEXT) return work();
  return within(withScope(BAGGAGE.extract(remote, found, defaultTextMapGetter), found[SCOPE]), work);
}

/** Makes `callback` run in the present context, whoever calls it later. */
export function bind<A extends unknown[], R>(callback: (...args: A) => R): (...args: A) => R {
  return context.bind(context.active(), callback);
}

/** A carrier comes from outside, so a value that makes no sense is left out. */
function withScope(target: Context, encoded: string | undefined): Context {
  const fields = new URLSearchParams(encoded);
  const read = (key: string, valid: (value: number) => boolean) => {
    const value = Number(fields.get(key) || NaN);
    return valid(value) ? value : undefined;
  };
  const budget = (prefix: string) => ({
    usd: read(`${prefix}usd`, isAmount),
    tokens: read(`${prefix}tokens`, isCount),
    hops: read(`${prefix}hops`, isCount),
  });
  return setFrame(target, {
    agent: fields.get(AGENT_NAME) || undefined,
    thread: fields.get(THREAD) || undefined,
    hops: read('hops', isCount),
    runBudget: budget(RUN_BUDGET),
    agentBudget: budget(AGENT_BUDGET),
  });
}
