/** The questions that more than one page asks, so that they share one cache. */
import { infiniteQueryOptions, keepPreviousData, QueryCache, QueryClient, queryOptions } from "@tanstack/react-query";
import { previousPeriod } from "../lib/filter";
import { parseExact } from "../lib/json";
import { api, ApiError, body, type Schema } from "./client";
import { keepProject } from "./project";
import type { operations } from "./schema";

const CHART_REFRESH_MS = 30_000;
const RUNS_PER_PAGE = 100;

export const queryClient: QueryClient = new QueryClient({
  defaultOptions: {
    queries: {
      staleTime: 5_000,
      // The server is usually on this machine, where the browser's idea of being offline means nothing.
      networkMode: "always",
      retry: (failures, error) => failures < 1 && !(error instanceof ApiError && error.status < 500),
    },
    mutations: { networkMode: "always" },
  },
  queryCache: new QueryCache({
    onError: (error) => {
      if (error instanceof ApiError && error.status === 401) void queryClient.invalidateQueries(sessionQuery);
    },
  }),
});

export const sessionQuery = queryOptions({
  queryKey: ["session"],
  queryFn: async () => {
    const session = await body(api.GET("/api/session"));
    keepProject(session.project);
    return session;
  },
  staleTime: 60_000,
});

/** Null until the project has had a span, and asked again every second until then. */
export const newestRunQuery = queryOptions({
  queryKey: ["newest"],
  queryFn: async () =>
    (await body(api.GET("/api/runs", { params: { query: { q: "is:any", limit: 1 } } }))).runs[0] ?? null,
  refetchInterval: (query) => (query.state.data === null ? 1000 : false),
});

export type RunListParams = Pick<NonNullable<operations["list_runs"]["parameters"]["query"]>, "q" | "sort" | "order">;

export const runListQuery = (list: RunListParams) =>
  infiniteQueryOptions({
    queryKey: ["runs", list],
    queryFn: ({ pageParam: cursor, signal }) =>
      body(api.GET("/api/runs", { params: { query: { ...list, limit: RUNS_PER_PAGE, cursor } }, signal })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
    // Before the first run, an empty answer is about to be wrong.
    refetchInterval: ({ state }) => (!list.q && state.data?.pages[0]?.total === 0 ? 1000 : false),
    placeholderData: keepPreviousData,
  });

export const runQuery = (trace_id: string, linked = false) =>
  queryOptions({
    queryKey: ["run", trace_id, linked],
    queryFn: () => body(api.GET("/api/runs/{trace_id}", { params: { path: { trace_id }, query: { linked } } })),
    // An open run is read again as it grows: each second, or less often once it is huge.
    refetchInterval: ({ state: { data } }) => (data && !data.settled ? Math.max(1000, data.span_count / 5) : false),
    refetchOnWindowFocus: false,
  });

export const spanQuery = (trace_id: string, span_id: string) =>
  queryOptions({
    queryKey: ["span", trace_id, span_id],
    queryFn: async ({ signal }) => {
      const params = { path: { trace_id, span_id } };
      const text = await body(api.GET("/api/runs/{trace_id}/spans/{span_id}", { params, signal, parseAs: "text" }));
      return parseExact(text) as Schema["SpanDetail"];
    },
    structuralSharing: false,
  });

const chartOptions = { placeholderData: keepPreviousData, refetchInterval: CHART_REFRESH_MS };

export const statsQuery = (q: string, by?: string) =>
  queryOptions({
    queryKey: ["stats", q, by],
    queryFn: ({ signal }) => body(api.GET("/api/stats", { params: { query: { q, by, limit: 200 } }, signal })),
    ...chartOptions,
  });

function getSeries(query: { q: string; by?: string; limit?: number }, signal: AbortSignal) {
  const tz = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return body(api.GET("/api/stats/series", { params: { query: { ...query, tz } }, signal }));
}

export const seriesQuery = (q: string, by?: string, limit?: number) =>
  queryOptions({
    queryKey: ["series", q, by, limit],
    queryFn: ({ signal }) => getSeries({ q, by, limit }, signal),
    ...chartOptions,
  });

/** Null if the filter has no start, and so no period before it. */
export const previousSeriesQuery = (q: string) =>
  queryOptions({
    queryKey: ["previous series", q],
    queryFn: ({ signal }) => {
      const before = previousPeriod(q, Date.now());
      return before === undefined ? null : getSeries({ q: before }, signal);
    },
    ...chartOptions,
  });
