import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { api, body, type Schema } from "../../api/client";
import { useLiveNews } from "../../api/live";

/** A list of alerts that follows the server's news. */
export function useAlerts(query: { state?: Schema["AlertState"]; kind?: Schema["AlertKind"]; limit: number }) {
  const alerts = useInfiniteQuery({
    queryKey: ["alerts", query],
    queryFn: ({ pageParam: cursor }) => body(api.GET("/api/alerts", { params: { query: { ...query, cursor } } })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
    placeholderData: keepPreviousData,
  });
  useLiveNews("alerts", true, () => void alerts.refetch({ cancelRefetch: false }));
  return alerts;
}
