import createClient from "openapi-fetch";
import { tabProject } from "./project";
import type { components, paths } from "./schema";

export type Schema = components["schemas"];
export type Run = Schema["Run"];
export type RunSummary = Schema["RunSummary"];
export type Span = Schema["SpanView"];
export type Hop = Schema["Hop"];
export type Figures = Schema["Figures"];

export const api = createClient<paths>();

api.use({
  onRequest({ request }) {
    const project = tabProject();
    if (project) request.headers.set("x-hopscope-project", project);
  },
});

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** A reply's body, or an `ApiError` in the server's own words. */
export async function body<T>(request: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await request;
  if (response.ok) return data as T;
  const stated = (error as Partial<Schema["ErrorBody"]> | undefined)?.error;
  throw new ApiError(response.status, stated ?? `the server answered ${response.status}`);
}
