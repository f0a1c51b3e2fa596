/** Passes work to another agent in an envelope that holds the trace. */

import { randomBytes } from 'node:crypto';

import { context, INVALID_SPAN_CONTEXT, trace } from '@opentelemetry/api';

import { recordAttempt, type AttemptRecord } from './attempt';
import { traceHeaders } from './carrier';
import { Handoff, VERSION } from './envelope';
import { InvalidPayloadError, messageOf, MissingContextError } from './errors';
import { getFrame, type Attempt } from './frame';
import { traceId } from './ids';
import { validate, type Schema } from './schema';
import { checkBrake } from './setup';

export interface HandoffOptions {
  to: string;
  goal: string;
  payload?: unknown;
  /** If the payload fails it, this agent's next handoff with the same `to` and `goal` counts as the repair. */
  schema?: Schema;
  /** An envelope that the receiver refused. */
  retryOf?: Handoff;
}

/** Records a handoff from the current agent and returns its envelope, for you to deliver. */
export function handoff({ to, goal, payload = null, schema, retryOf }: HandoffOptions): Handoff {
  checkBrake();
  const parent = context.active();
  const frame = getFrame(parent);
  const work = JSON.stringify([to, goal]);
  const previous = retryOf ? attemptOf(retryOf) : frame?.refused.get(work);
  frame?.refused.delete(work);
  const record: AttemptRecord = { from: frame?.agent, to, goal, attempt: (previous?.number ?? 0) + 1, previous };

  let plain: unknown;
  try {
    [record.payloadJson, plain] = roundTrip(payload, to);
    if (!frame && !traceId()) {
      throw new MissingContextError(`the handoff to ${to} is outside any run: open a run, or resume its context`);
    }
    if (schema) validate(plain, schema, to);
  } catch (error) {
    const span = recordAttempt(parent, record, error);
    frame?.refused.set(work, { number: record.attempt, span });
    throw error;
  }
  const ids = traceHeaders(trace.setSpanContext(parent, recordAttempt(parent, record)));
  return new Handoff({
    ...record,
    version: VERSION,
    // With tracing switched off there are no ids, and the program must still work.
    traceparent: ids.traceparent ?? `00-${randomBytes(16).toString('hex')}-${randomBytes(8).toString('hex')}-00`,
    tracestate: ids.tracestate,
    hops: (frame?.hops ?? 0) + 1,
    budget: frame?.runBudget,
    thread: frame?.thread,
    payload: plain,
  });
}

function attemptOf(envelope: Handoff): Attempt {
  return { number: envelope.attempt, span: trace.getSpanContext(envelope.context()) ?? INVALID_SPAN_CONTEXT };
}

/** The schema judges what the receiver will get, such as a date's text. */
function roundTrip(payload: unknown, to: string): [string, unknown] {
  try {
    const json = JSON.stringify(payload);
    return [json, JSON.parse(json)];
  } catch (error) {
    throw new InvalidPayloadError(`the payload for ${to} is not JSON: ${messageOf(error)}`);
  }
}
