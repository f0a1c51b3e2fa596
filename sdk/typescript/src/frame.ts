/** What a scope passes down to every span below it. It travels in the OpenTelemetry context. */

import { inspect } from 'node:util';

import { createContextKey, type Context, type SpanContext } from '@opentelemetry/api';

export const AGENT_NAME = 'gen_ai.agent.name';
export const THREAD = 'gen_ai.conversation.id';
export const RUN_BUDGET = 'hopscope.run.budget.';
export const AGENT_BUDGET = 'hopscope.agent.budget.';

const KEY = createContextKey('hopscope');

/** A limit for a run or an agent. The server reports it when spent, and the brake enforces it. */
export interface Budget {
  usd?: number;
  tokens?: number;
  hops?: number;
}

/** One try at a handoff. */
export interface Attempt {
  number: number;
  span: SpanContext;
}

interface Fields {
  agent?: string;
  thread?: string;
  hops?: number;
  runBudget?: Budget;
  agentBudget?: Budget;
}

export interface Frame extends Fields {
  attributes: Record<string, string | number>;
  /** This invocation's invalid handoffs that await a repair, by receiver and goal. */
  refused: Map<string, Attempt>;
}

export function getFrame(source: Context): Frame | undefined {
  return source.getValue(KEY) as Frame | undefined;
}

export function setFrame(target: Context, fields: Fields): Context {
  const attributes = {
    ...present({ [AGENT_NAME]: fields.agent, [THREAD]: fields.thread }),
    ...present({ ...fields.runBudget }, RUN_BUDGET),
    ...present({ ...fields.agentBudget }, AGENT_BUDGET),
  };
  return target.setValue(KEY, { ...fields, attributes, refused: new Map() } satisfies Frame);
}

export function present<T>(values: Record<string, T | undefined | null>, prefix = ''): Record<string, T> {
  const kept: Record<string, T> = {};
  for (const [key, value] of Object.entries(values)) {
    if (value !== undefined && value !== null) kept[prefix + key] = value;
  }
  return kept;
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

export function isAmount(value: unknown): value is number {
  return typeof value === 'number' && value >= 0 && value <= Number.MAX_SAFE_INTEGER;
}

/** Only the limits that are set, in the envelope's order. */
export function checkedBudget({ usd, tokens, hops }: Partial<Record<keyof Budget, unknown>>): Budget {
  const limits = present({ usd, tokens, hops });
  for (const [name, limit] of Object.entries(limits)) {
    if (!(name === 'usd' ? isAmount : isCount)(limit)) {
      throw new RangeError(
        `budget ${name} must be a ${name === 'usd' ? '' : 'whole '}number from 0, not ${inspect(limit)}`,
      );
    }
  }
  return limits;
}
