/** A handoff's span. */

import { SpanKind, type AttributeValue, type Context, type SpanContext } from '@opentelemetry/api';

import { present, type Attempt } from './frame';
import { state } from './setup';
import { recordContent, recordFailure } from './span';

export interface AttemptRecord {
  from?: string;
  to: string;
  attempt: number;
  goal?: string;
  payloadJson?: string;
  previous?: Attempt;
}

export function recordAttempt(parent: Context, record: AttemptRecord, error?: unknown): SpanContext {
  const { from, to, attempt, previous } = record;
  const attributes = present<AttributeValue>({ from, to, attempt, valid: error === undefined }, 'hopscope.handoff.');
  const links = previous && [{ context: previous.span }];
  const span = state.tracer.startSpan(`handoff ${to}`, { kind: SpanKind.PRODUCER, attributes, links }, parent);
  recordContent(span, 'hopscope.handoff.goal', record.goal);
  recordContent(span, 'hopscope.handoff.payload', record.payloadJson);
  if (error !== undefined) recordFailure(span, error);
  span.end();
  return span.spanContext();
}
