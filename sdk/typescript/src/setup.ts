/** Connects the process to a server. */

import { context, ROOT_CONTEXT, trace, type Context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { getBooleanFromEnv, getStringFromEnv, parseKeyPairsIntoRecord } from '@opentelemetry/core';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, type SpanProcessor } from '@opentelemetry/sdk-trace-base';

import type { Server } from './exporter';
import { present } from './frame';
import { Processor } from './processor';

const DEFAULT_URL = 'http://127.0.0.1:4318';
const TRACES_PATH = '/v1/traces';

export interface Options {
  /** Else `HOPSCOPE_URL`, else the `OTEL_EXPORTER_OTLP_*` endpoint, else `http://127.0.0.1:4318`. */
  url?: string;
  /** Else `HOPSCOPE_KEY`. */
  key?: string;
  /** Else `HOPSCOPE_PROJECT`. */
  project?: string;
  /** The next step of a run throws `BrakeError` once the server reports a loop or a spent budget. */
  brake?: boolean;
  /** If false, the SDK records no input, output, state, goal or payload. */
  content?: boolean;
}

export const state = {
  tracer: trace.getTracer('hopscope'),
  processor: undefined as Processor | undefined,
  content: true,
};

/** Sends this process's spans to Hopscope, and flushes them at exit. Only the first call has an effect. */
export function init(options: Options & { service?: string } = {}): void {
  if (state.processor) {
    process.emitWarning('the SDK is already set up, so this call of init has no effect', 'Hopscope');
    return;
  }
  if (getBooleanFromEnv('OTEL_SDK_DISABLED')) return;
  const resource = defaultResource()
    .merge(detectResources({ detectors: [envDetector] }))
    .merge(resourceFromAttributes(present({ 'service.name': options.service })));
  const provider = new BasicTracerProvider({ resource, spanProcessors: [spanProcessor(options)] });
  state.tracer = provider.getTracer('hopscope');
  ensureContextManager();
  if (!trace.setGlobalTracerProvider(provider)) {
    const advice = 'to send its spans too, give it hopscope.spanProcessor() in place of calling init';
    process.emitWarning(`another tracer provider is registered; ${advice}`, 'Hopscope');
  }
}

/** For the `spanProcessors` of a tracer provider that you build and register, in place of `init`. */
export function spanProcessor(options: Options = {}): SpanProcessor {
  state.content = options.content ?? true;
  return (state.processor = new Processor(server(options), options.brake ?? false));
}

/** Sends the spans that have ended. It never rejects. */
export async function flush(): Promise<void> {
  await state.processor?.forceFlush();
}

/** Throws `BrakeError` if the run has been stopped. Every scope does this; call it in a framework's own loop. */
export function checkBrake(source: Context = context.active()): void {
  const traceId = trace.getSpanContext(source)?.traceId;
  if (traceId) state.processor?.brake?.check(traceId);
}

let hasContextManager = false;

/** `context.with`, which needs a context manager. Without `init` it is installed late, so that the application's wins. */
export function within<T>(target: Context, work: () => T): T {
  ensureContextManager();
  return context.with(target, work);
}

function ensureContextManager(): void {
  if (hasContextManager) return;
  hasContextManager = true;
  const probe = ROOT_CONTEXT.setValue(Symbol(), true);
  if (context.with(probe, () => context.active()) === probe) return;
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
}

function server(options: Options): Server {
  const under = (base: string | undefined) => base && base.replace(/\/$/, '') + TRACES_PATH;
  const tracesUrl =
    under(options.url || getStringFromEnv('HOPSCOPE_URL')) ??
    getStringFromEnv('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') ??
    under(getStringFromEnv('OTEL_EXPORTER_OTLP_ENDPOINT')) ??
    DEFAULT_URL + TRACES_PATH;
  const url = tracesUrl.endsWith(TRACES_PATH) ? tracesUrl.slice(0, -TRACES_PATH.length) : tracesUrl;
  if (!/^https?:\/\//.test(url))
    throw new TypeError(`the server's URL must start with http:// or https://, not '${url}'`);

  const key = options.key ?? getStringFromEnv('HOPSCOPE_KEY');
  const headers = new Headers(parseKeyPairsIntoRecord(getStringFromEnv('OTEL_EXPORTER_OTLP_HEADERS')));
  const project = options.project ?? getStringFromEnv('HOPSCOPE_PROJECT');
  if (key) headers.set('authorization', `Bearer ${key}`);
  if (project) headers.set('x-hopscope-project', project);
  return { url, tracesUrl, headers: Object.fromEntries(headers) };
}
