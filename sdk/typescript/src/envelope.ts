/** A handoff on the wire: one JSON form in every language. */

import { inspect } from 'node:util';

import { context, defaultTextMapGetter, type Context } from '@opentelemetry/api';

import { recordAttempt } from './attempt';
import { TRACE_CONTEXT } from './carrier';
import { InvalidPayloadError, MalformedEnvelopeError, messageOf, MissingContextError } from './errors';
import { checkedBudget, getFrame, isCount, present, setFrame, type Budget } from './frame';
import { validate, type Schema } from './schema';

export const VERSION = 1;
const TRACEPARENT = /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

type Fields = Record<string, unknown>;

/** Work on its way to an agent. `handoff` makes one, and `agent(name, { handoff })` receives it. */
export class Handoff {
  readonly traceparent: string;
  readonly tracestate?: string;
  readonly from?: string;
  readonly to: string;
  readonly goal: string;
  /** The handoffs that led here, this one included. */
  readonly hops: number;
  readonly attempt: number;
  /** The run's. */
  readonly budget: Budget;
  readonly thread?: string;
  /** Plain JSON data. `validate` gives it a type. */
  readonly payload: unknown;

  /** Use `handoff` or `Handoff.fromJSON`, which also record what happens. */
  constructor(fields: Fields) {
    const version = required(fields, 'version', isCount);
    if (version !== VERSION) {
      throw new MalformedEnvelopeError(`the envelope's version is ${version}, and this SDK reads ${VERSION}`);
    }
    this.traceparent = optional(fields, 'traceparent', isString) ?? '';
    this.tracestate = optional(fields, 'tracestate', isString);
    this.from = optional(fields, 'from', isString);
    this.to = required(fields, 'to', isString);
    this.goal = required(fields, 'goal', isString);
    this.hops = required(fields, 'hops', isCount);
    this.attempt = required(fields, 'attempt', isCount);
    this.budget = budget(optional(fields, 'budget', isObject) ?? {});
    this.thread = optional(fields, 'thread', isString);
    this.payload = fields.payload ?? null;
    if (!TRACEPARENT.test(this.traceparent)) {
      throw new MissingContextError(`the handoff to ${this.to} has no valid traceparent: ${brief(this.traceparent)}`);
    }
  }

  /** Reads an envelope, as text or already parsed. One that is malformed or has no trace context is recorded. */
  static fromJSON(message: unknown): Handoff {
    let fields: Fields = {};
    try {
      fields = parse(message);
      return new Handoff(fields);
    } catch (error) {
      const [from, to = 'unknown', thread] = [fields.from, fields.to, fields.thread].map((v) =>
        isString(v) ? v : undefined,
      );
      const active = context.active();
      recordAttempt(getFrame(active) ? active : setFrame(active, { thread }), { from, to, attempt: 1 }, error);
      throw error;
    }
  }

  /** Makes `JSON.stringify(envelope)` the message to send. */
  toJSON(): Fields {
    const { traceparent, tracestate, from, to, goal, hops, attempt, thread, payload } = this;
    const budget = Object.keys(this.budget).length > 0 ? this.budget : undefined;
    const fields = { version: VERSION, traceparent, tracestate, from, to, goal, hops, attempt, budget, thread };
    return { ...present<unknown>(fields), payload };
  }

  /** The receiver's check: returns the payload, or records the handoff as invalid and throws. */
  validate<T = unknown>(schema: Schema<T>): T {
    try {
      return validate(this.payload, schema, this.to);
    } catch (error) {
      if (error instanceof InvalidPayloadError) {
        const { from, to, attempt, goal } = this;
        recordAttempt(this.context(), { from, to, attempt, goal, payloadJson: JSON.stringify(this.payload) }, error);
      }
      throw error;
    }
  }

  /** The OpenTelemetry context in which the receiver starts. */
  context(): Context {
    const { traceparent, tracestate, thread, hops } = this;
    const parent = TRACE_CONTEXT.extract(context.active(), { traceparent, tracestate }, defaultTextMapGetter);
    return setFrame(parent, { thread, hops, runBudget: this.budget });
  }
}

function parse(message: unknown): Fields {
  let parsed = message;
  try {
    if (message instanceof Uint8Array) parsed = JSON.parse(new TextDecoder().decode(message));
    else if (isString(message)) parsed = JSON.parse(message);
  } catch (error) {
    throw new MalformedEnvelopeError(`the envelope is not JSON: ${messageOf(error)}`);
  }
  if (!isObject(parsed)) throw new MalformedEnvelopeError('the envelope is not a JSON object');
  return parsed;
}

function budget(limits: Fields): Budget {
  try {
    return checkedBudget(limits);
  } catch (error) {
    throw new MalformedEnvelopeError(`the envelope's ${messageOf(error)}`);
  }
}

function required<T>(fields: Fields, name: string, valid: (value: unknown) => value is T): T {
  const value = fields[name];
  if (!valid(value)) throw new MalformedEnvelopeError(`the envelope's ${name} is invalid: ${brief(value)}`);
  return value;
}

function optional<T>(fields: Fields, name: string, valid: (value: unknown) => value is T): T | undefined {
  return fields[name] === undefined || fields[name] === null ? undefined : required(fields, name, valid);
}

function isString(value: unknown): value is string {
  return typeof value === 'string';
}

function isObject(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function brief(value: unknown): string {
  return inspect(value).slice(0, 80);
}
