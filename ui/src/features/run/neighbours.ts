import { useQuery, useQueryClient } from "@tanstack/react-query";
import { api, body, type RunSummary } from "../../api/client";
import { runListQuery } from "../../api/queries";
import { and } from "../../lib/filter";
import { listParams } from "../runs/listParams";

/** The runs on either side: in the list that the user came from, or else in time. */
export function useNeighbours(run: RunSummary, params: URLSearchParams) {
  const list = listParams(params);
  const listed =
    useQueryClient()
      .getQueryData(runListQuery(list).queryKey)
      ?.pages.flatMap((page) => page.runs) ?? [];
  const position = listed.findIndex(({ trace_id }) => trace_id === run.trace_id);
  // At the end of what has been loaded, a list in order of time can be continued.
  const isListed =
    position >= 0 && (position < listed.length - 1 || list.sort !== "start_time" || list.order !== "desc");

  const nearest = async (bound: string, order: "asc" | "desc") => {
    const query = { q: and(list.q, `${bound}:${run.start_time}`), order, limit: 10 };
    const { runs } = await body(api.GET("/api/runs", { params: { query } }));
    return runs.find(({ start_time }) => start_time !== run.start_time)?.trace_id;
  };
  const inTime = useQuery({
    queryKey: ["neighbours", run.start_time, list.q],
    queryFn: () => Promise.all([nearest("since", "asc"), nearest("until", "desc")]),
    enabled: !isListed,
  });
  const [previous, next] = isListed
    ? [listed[position - 1]?.trace_id, listed[position + 1]?.trace_id]
    : (inTime.data ?? []);
  return { previous, next };
}
