/** Sends spans in batches, and the last of them however the process ends. */

import { spawnSync } from 'node:child_process';

import { TraceFlags } from '@opentelemetry/api';
import { ExportResultCode } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { BatchSpanProcessor, type ReadableSpan, type SpanExporter } from '@opentelemetry/sdk-trace-base';

import { messageOf } from './errors';

export interface Server {
  url: string;
  tracesUrl: string;
  headers: Record<string, string>;
}

/** OpenTelemetry's 5 s is too slow for watching a run. */
const EXPORT_DELAY_MS = 500;
/** A request in flight keeps Node alive, so this is also how long an exiting program waits for it. */
const TIMEOUT_MS = 2000;
const MAX_UNSENT = 4096;

const POST_FROM_STDIN = `
  const { tracesUrl, headers } = JSON.parse(process.env.HOPSCOPE_SERVER);
  const body = require('node:fs').readFileSync(0);
  fetch(tracesUrl, { method: 'POST', body, headers: { ...headers, 'content-type': 'application/x-protobuf' } });
`;

export class Exporter {
  readonly #batch: BatchSpanProcessor;
  readonly #otlp: OTLPTraceExporter;
  readonly #unsent = new Set<ReadableSpan>();
  #failing = false;

  constructor(private readonly server: Server) {
    const { OTEL_BSP_SCHEDULE_DELAY, OTEL_EXPORTER_OTLP_TIMEOUT, OTEL_EXPORTER_OTLP_TRACES_TIMEOUT } = process.env;
    const timeoutMillis = OTEL_EXPORTER_OTLP_TRACES_TIMEOUT || OTEL_EXPORTER_OTLP_TIMEOUT ? undefined : TIMEOUT_MS;
    this.#otlp = new OTLPTraceExporter({ url: server.tracesUrl, headers: server.headers, timeoutMillis });
    const tracked: SpanExporter = { export: this.#export, shutdown: () => this.#otlp.shutdown() };
    this.#batch = new BatchSpanProcessor(tracked, {
      scheduledDelayMillis: OTEL_BSP_SCHEDULE_DELAY ? undefined : EXPORT_DELAY_MS,
    });
    process.on('beforeExit', () => void this.flush());
    process.on('exit', () => this.#sendNow());
  }

  add(span: ReadableSpan): void {
    if (!(span.spanContext().traceFlags & TraceFlags.SAMPLED)) return;
    // Spans that a full queue dropped are never reported as sent.
    if (this.#unsent.size >= MAX_UNSENT) this.#unsent.clear();
    this.#unsent.add(span);
    this.#batch.onEnd(span);
  }

  /** Never rejects: a failed export is reported as a warning. */
  async flush(): Promise<void> {
    await Promise.allSettled([this.#batch.forceFlush(), this.#otlp.forceFlush()]);
  }

  readonly #export: SpanExporter['export'] = (spans, done) => {
    this.#otlp.export(spans, (result) => {
      for (const span of spans) this.#unsent.delete(span);
      const failed = result.code !== ExportResultCode.SUCCESS;
      if (failed && !this.#failing) {
        process.emitWarning(`cannot send spans to ${this.server.tracesUrl}: ${messageOf(result.error)}`, 'Hopscope');
      }
      this.#failing = failed;
      done(result);
    });
  };

  /** After a crash or `process.exit` no promise runs, and those are the spans that matter most. */
  #sendNow(): void {
    if (this.#unsent.size === 0) return;
    spawnSync(process.execPath, ['-e', POST_FROM_STDIN], {
      input: ProtobufTraceSerializer.serializeRequest([...this.#unsent]),
      env: {
        ...process.env,
        NODE_OPTIONS: '',
        ELECTRON_RUN_AS_NODE: '1',
        HOPSCOPE_SERVER: JSON.stringify(this.server),
      },
      timeout: TIMEOUT_MS,
    });
  }
}
