/** The handle that a scope is given, for recording what happened in it. */

import { inspect } from 'node:util';

import * as api from '@opentelemetry/api';

import { messageOf } from './errors';
import { present } from './frame';
import { state } from './setup';

export type Kind = 'run' | 'agent' | 'step' | 'tool' | 'llm';

/** Input includes cache reads and writes; output includes reasoning. */
export interface Usage {
  inputTokens?: number;
  outputTokens?: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
}

const KEY = api.createContextKey('hopscope-span');
const INPUT = {
  tool: 'gen_ai.tool.call.arguments',
  step: 'input.value',
  messages: 'gen_ai.input.messages',
  role: 'user',
};
const OUTPUT = {
  tool: 'gen_ai.tool.call.result',
  step: 'output.value',
  messages: 'gen_ai.output.messages',
  role: 'assistant',
};

export class Span {
  hasOutput = false;

  constructor(
    /** The OpenTelemetry span underneath. */
    readonly otel: api.Span,
    private readonly kind: Kind,
  ) {}

  /** The run's id. */
  get traceId(): string {
    return this.otel.spanContext().traceId;
  }

  /** What it was given: for a model call, a prompt or a list of messages. */
  input(value: unknown): void {
    this.#body(INPUT, value);
  }

  /** What it produced, in place of what its function returns. */
  output(value: unknown): void {
    this.hasOutput = true;
    this.#body(OUTPUT, value);
  }

  /** Why an orchestrator routed as it did. */
  decide(decision: string): void {
    this.otel.setAttribute('hopscope.decision', decision);
  }

  /** An orchestrator's intermediate state. */
  state(value: unknown): void {
    recordContent(this.otel, 'hopscope.state', value);
  }

  /** What the provider said of its answer. The id lets the server count a call once if it is traced twice. */
  response({ model, id, finishReason }: { model?: string; id?: string; finishReason?: string }): void {
    const fields = { model, id, finish_reasons: finishReason === undefined ? undefined : [finishReason] };
    this.otel.setAttributes(present<api.AttributeValue>(fields, 'gen_ai.response.'));
  }

  /** A model call's tokens. */
  usage(usage: Usage): void {
    const counts = {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      'cache_read.input_tokens': usage.cacheReadTokens,
      'cache_write.input_tokens': usage.cacheWriteTokens,
      'reasoning.output_tokens': usage.reasoningTokens,
    };
    this.otel.setAttributes(present(counts, 'gen_ai.usage.'));
  }

  /** Scores this span with a number or a label. */
  score(name: string, value: number | string, reason?: string): void {
    const fields = { name, [typeof value === 'string' ? 'score.label' : 'score.value']: value, explanation: reason };
    this.otel.addEvent('gen_ai.evaluation.result', present(fields, 'gen_ai.evaluation.'));
  }

  #body(side: typeof INPUT, value: unknown): void {
    if (value === undefined || !state.content || !this.otel.isRecording()) return;
    if (this.kind === 'tool' || this.kind === 'step') {
      recordContent(this.otel, side[this.kind], value);
    } else {
      const isList = this.kind === 'llm' && Array.isArray(value);
      recordContent(this.otel, side.messages, isList ? value.map(standard) : [textMessage(side.role, toText(value))]);
    }
  }
}

/** The innermost scope; outside every scope, the active span. */
export function current(): Span {
  const span = api.context.active().getValue(KEY);
  if (span instanceof Span) return span;
  return new Span(api.trace.getActiveSpan() ?? api.trace.wrapSpanContext(api.INVALID_SPAN_CONTEXT), 'step');
}

/** Scores the innermost scope with a number or a label. */
export function score(name: string, value: number | string, reason?: string): void {
  current().score(name, value, reason);
}

export function setCurrent(parent: api.Context, span: Span): api.Context {
  return api.trace.setSpan(parent, span.otel).setValue(KEY, span);
}

export function recordContent(span: api.Span, key: string, value: unknown): void {
  if (value !== undefined && state.content && span.isRecording()) span.setAttribute(key, toText(value));
}

export function recordFailure(span: api.Span, error: unknown): void {
  if (error instanceof Error) {
    span.recordException(error);
    span.setAttribute('error.type', error.name);
  }
  span.setStatus({ code: api.SpanStatusCode.ERROR, message: messageOf(error) });
}

/** A string as it is, anything else as JSON. Recording a value must never fail the program. */
function toText(value: unknown): string {
  if (typeof value === 'string') return value;
  try {
    // JSON has no form for these, and would make different results look like a loop.
    const opaque =
      value instanceof Map || value instanceof Set || typeof value === 'function' || typeof value === 'symbol';
    return opaque ? inspect(value) : JSON.stringify(value);
  } catch {
    return inspect(value);
  }
}

function textMessage(role: string, content: string): unknown {
  return { role, parts: [{ type: 'text', content }] };
}

/** Plain text takes the standard form. The server reads richer messages in their provider's own. */
function standard(message: unknown): unknown {
  const { role, content, ...rest } = Object(message) as Record<string, unknown>;
  const plain = typeof role === 'string' && typeof content === 'string' && Object.keys(rest).length === 0;
  return plain ? textMessage(role, content) : message;
}
