/** Filters and selection live in the URL, so that any view can be shared. */
import { useSearchParams } from "wouter";
import type { Maybe } from "./format";

type Params = Record<string, Maybe<string>>;

function withParams(base: string | URLSearchParams, changes: Params): URLSearchParams {
  const params = new URLSearchParams(base);
  for (const [name, value] of Object.entries(changes)) {
    if (value == null) params.delete(name);
    else params.set(name, value);
  }
  return params;
}

export function href(path: string, params: Params): string {
  const search = withParams("", params).toString();
  return search ? `${path}?${search}` : path;
}

export const runsHref = (q: string) => href("/runs", { q: q || null });
export const runHref = (traceId: string, span?: Maybe<string>) => href(`/runs/${traceId}`, { span });
export const threadHref = (id: string) => href("/threads", { id });
export const diffHref = (a: Maybe<string>, b: Maybe<string>) => href("/diff", { a, b });

export function useParams() {
  const [params, setParams] = useSearchParams();
  const update = (changes: Params, options?: { replace: boolean }) => {
    setParams(withParams(location.search, changes), options);
  };
  return [params, update] as const;
}

/** A parameter with a few known values, of which the first is the default. */
export function useChoice<T extends string>(name: string, choices: readonly [T, ...T[]]) {
  const [params, update] = useParams();
  const choose = (choice: T) => update({ [name]: choice === choices[0] ? null : choice }, { replace: true });
  return [choices.find((choice) => choice === params.get(name)) ?? choices[0], choose] as const;
}

export function useFilter(fallback = "") {
  const [params, update] = useParams();
  return [params.get("q") ?? fallback, (q: string) => update({ q: q === fallback ? null : q })] as const;
}

export const LAST_WEEK = "since:7d";
