/** What the SDK throws. */

import { inspect } from 'node:util';

export class HopscopeError extends Error {
  override name = this.constructor.name;
}

/** A handoff was refused. It has been recorded as an invalid handoff. */
export class HandoffError extends HopscopeError {}

/** There is no trace for the handoff to continue. */
export class MissingContextError extends HandoffError {}

/** The message is not a handoff envelope. */
export class MalformedEnvelopeError extends HandoffError {}

/** The payload fails its schema, or is not JSON. */
export class InvalidPayloadError extends HandoffError {}

export interface BrakeReason {
  kind: 'loop' | 'budget';
  agent: string | null;
  message: string;
}

/** The server has found that this run loops or has spent a budget. */
export class BrakeError extends HopscopeError {
  constructor(readonly reasons: readonly BrakeReason[]) {
    super(`the brake stopped this run: ${reasons.map((reason) => reason.message).join('; ')}`);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : inspect(error);
}
