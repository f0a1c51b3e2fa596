/** Runs, agents, steps, tools and model calls. */

import { context, SpanKind, type Attributes, type Context } from '@opentelemetry/api';

import type { Handoff } from './envelope';
import { AGENT_NAME, checkedBudget, getFrame, present, setFrame, type Budget } from './frame';
import { checkBrake, state, within } from './setup';
import { recordFailure, setCurrent, Span, type Kind } from './span';

interface ScopeOptions {
  /** A request, a tool's arguments, or for a model call a prompt or a list of messages. */
  input?: unknown;
  attributes?: Attributes;
}
export interface RunOptions extends ScopeOptions {
  budget?: Budget;
  /** Runs with the same thread are a conversation. */
  thread?: string;
  user?: string;
}
export interface AgentOptions extends ScopeOptions {
  /** Continues the sender's run, from any task or process. */
  handoff?: Handoff;
  budget?: Budget;
  thread?: string;
}
export interface StepOptions extends ScopeOptions {
  /** Why an orchestrator routed as it did. */
  decision?: string;
  /** What it knew then. */
  state?: unknown;
}
export interface ToolOptions extends ScopeOptions {
  callId?: string;
}
export interface LlmOptions extends ScopeOptions {
  provider?: string;
}

/** Calls `work` in a span, and records what it returns or throws. If it returns a promise, the span ends with that. */
export interface ScopeFunction<O> {
  <T>(name: string, work: (span: Span) => T): T;
  <T>(name: string, options: O, work: (span: Span) => T): T;
}

interface Plan {
  parent: Context;
  operation?: string;
  spanKind?: SpanKind;
  attributes: Attributes;
  state?: unknown;
}

/** One request from start to finish. Its name is its workflow. */
export const run = scope<RunOptions>('run', (name, { budget, thread, user }) => {
  const outer = getFrame(context.active());
  const limits = budget && checkedBudget(budget);
  const frame = { ...outer, thread: thread ?? outer?.thread, runBudget: limits ?? outer?.runBudget };
  return {
    parent: setFrame(context.active(), frame),
    operation: 'invoke_workflow',
    attributes: { 'gen_ai.workflow.name': name, 'user.id': user, ...present({ ...limits }, 'hopscope.budget.') },
  };
});

/** One invocation of an agent. */
export const agent = scope<AgentOptions>('agent', (name, { handoff, budget, thread }) => {
  const parent = handoff?.context() ?? context.active();
  const outer = getFrame(parent);
  const limits = budget && checkedBudget(budget);
  return {
    parent: setFrame(parent, { ...outer, agent: name, thread: thread ?? outer?.thread, agentBudget: limits }),
    operation: 'invoke_agent',
    spanKind: handoff && SpanKind.CONSUMER,
    attributes: {
      [AGENT_NAME]: name,
      'hopscope.handoff.from': handoff?.from,
      ...present({ ...limits }, 'hopscope.budget.'),
    },
  };
});

/** Any other work. */
export const step = scope<StepOptions>('step', (_, options) => ({
  parent: framed(),
  attributes: { 'hopscope.decision': options.decision },
  state: options.state,
}));

/** One call of a tool. The server finds loops by comparing input and result. */
export const tool = scope<ToolOptions>('tool', (name, { callId }) => ({
  parent: framed(),
  operation: 'execute_tool',
  attributes: { 'gen_ai.tool.name': name, 'gen_ai.tool.call.id': callId },
}));

/** One request to a model, where no instrumentor records it. Report its tokens with `span.usage`. */
export const llm = scope<LlmOptions>('llm', (model, { provider }) => ({
  parent: framed(),
  operation: 'chat',
  spanKind: SpanKind.CLIENT,
  attributes: { 'gen_ai.request.model': model, 'gen_ai.provider.name': provider },
}));

/** A decorator: `wrap(tool, 'search', search)`, or `@wrap(tool, 'search')` on a method. It records the arguments. */
export function wrap<O>(open: ScopeFunction<O>, name: string): <F extends Method>(method: F) => F;
export function wrap<O, F extends Method>(open: ScopeFunction<O>, name: string, method: F): F;
export function wrap<O>(open: ScopeFunction<O>, name: string, method?: Method): unknown {
  const decorate = (inner: Method) =>
    function (this: unknown, ...args: never[]) {
      return open(name, (span) => {
        if (args.length > 0) span.input(args.length === 1 ? args[0] : args);
        return inner.apply(this, args);
      });
    };
  return method ? decorate(method) : decorate;
}

type Method = (...args: never[]) => unknown;

function scope<O extends ScopeOptions>(kind: Kind, plan: (name: string, options: O) => Plan): ScopeFunction<O> {
  return <T>(name: string, ...rest: [(span: Span) => T] | [O, (span: Span) => T]): T => {
    const [options, work] = rest.length === 1 ? [{} as O, rest[0]] : rest;
    const planned = plan(name, options);
    const { parent, operation } = planned;
    checkBrake(parent);
    const attributes = {
      ...options.attributes,
      ...present({ 'gen_ai.operation.name': operation, ...planned.attributes }),
    };
    const title = operation ? `${operation} ${name}` : name;
    const span = new Span(state.tracer.startSpan(title, { kind: planned.spanKind, attributes }, parent), kind);
    span.input(options.input);
    span.state(planned.state);
    return within(setCurrent(parent, span), () => perform(span, work));
  };
}

function perform<T>(span: Span, work: (span: Span) => T): T {
  const succeed = <V>(value: V) => {
    if (!span.hasOutput) span.output(value);
    span.otel.end();
    return value;
  };
  const fail = (error: unknown): never => {
    recordFailure(span.otel, error);
    span.otel.end();
    throw error;
  };
  let result: T;
  try {
    result = work(span);
  } catch (error) {
    return fail(error);
  }
  return isThenable(result) ? (result.then(succeed, fail) as T) : succeed(result);
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === 'function';
}

/** The brake watches only spans that have a frame. */
function framed(): Context {
  const active = context.active();
  return getFrame(active) ? active : setFrame(active, {});
}
