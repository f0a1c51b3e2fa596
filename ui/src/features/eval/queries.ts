import { queryOptions } from "@tanstack/react-query";
import { api, body } from "../../api/client";

export const evaluationQuery = queryOptions({
  queryKey: ["evaluation"],
  queryFn: () => body(api.GET("/api/evaluation")),
  refetchInterval: (query) => (query.state.data?.queued ? 2000 : false),
});

export const datasetsQuery = queryOptions({
  queryKey: ["datasets"],
  queryFn: async () => (await body(api.GET("/api/datasets"))).datasets,
});
