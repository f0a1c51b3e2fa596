/** Traces agents with OpenTelemetry, with handoffs that keep the trace and a brake for runaway runs. */

export { bind, environ, inject, resume, traceHeaders } from './carrier';
export type { Carrier } from './carrier';
export { Handoff } from './envelope';
export {
  BrakeError,
  HandoffError,
  HopscopeError,
  InvalidPayloadError,
  MalformedEnvelopeError,
  MissingContextError,
} from './errors';
export type { BrakeReason } from './errors';
export type { Budget } from './frame';
export { handoff } from './handoff';
export type { HandoffOptions } from './handoff';
export { traceConsole, traceId, traceMetadata } from './ids';
export type { JsonSchema, Schema, StandardSchema } from './schema';
export { agent, llm, run, step, tool, wrap } from './scope';
export type { AgentOptions, LlmOptions, RunOptions, ScopeFunction, StepOptions, ToolOptions } from './scope';
export { checkBrake, flush, init, spanProcessor } from './setup';
export type { Options } from './setup';
export { current, score, Span } from './span';
export type { Usage } from './span';
