/** Checks a payload against a JSON Schema or a Standard Schema. */

import { Validator } from '@cfworker/json-schema';

import { InvalidPayloadError } from './errors';

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}
type Result<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** What Zod, Valibot and ArkType schemas have in common. */
export interface StandardSchema<T = unknown> {
  readonly '~standard': { readonly validate: (value: unknown) => Result<T> | Promise<Result<T>> };
}
export type JsonSchema = Record<string, unknown>;
export type Schema<T = unknown> = StandardSchema<T> | JsonSchema;

export function validate<T>(payload: unknown, schema: Schema<T>, receiver: string): T {
  const result = isStandard(schema) ? schema['~standard'].validate(payload) : byJsonSchema(payload, schema);
  if (result instanceof Promise)
    throw new TypeError(`the schema for ${receiver} is asynchronous, and a handoff is not`);
  if (!result.issues) return result.value as T;
  const problems = result.issues.slice(0, 5).map(({ path = [], message }) => {
    return `/${path.map((part) => String(typeof part === 'object' ? part.key : part)).join('/')}: ${message}`;
  });
  throw new InvalidPayloadError(`the payload for ${receiver} fails its schema: ${problems.join('; ')}`);
}

function isStandard<T>(schema: Schema<T>): schema is StandardSchema<T> {
  return '~standard' in schema;
}

function byJsonSchema(value: unknown, schema: JsonSchema): Result<unknown> {
  // The validator marks the schema's objects, which may be frozen.
  const { valid, errors } = new Validator(structuredClone(schema), '2020-12').validate(value);
  if (valid) return { value };
  // Errors come outermost first, and the innermost says most.
  return { issues: errors.reverse().map((e) => ({ message: e.error, path: e.instanceLocation.split('/').slice(1) })) };
}
