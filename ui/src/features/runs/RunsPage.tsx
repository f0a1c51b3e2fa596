import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import { useLiveNews } from "../../api/live";
import { runListQuery, statsQuery } from "../../api/queries";
import { FilterBar } from "../../components/FilterBar";
import { Page } from "../../components/Layout";
import { Async, Empty } from "../../components/States";
import { Totals } from "../../components/Totals";
import { useFilter, useParams } from "../../lib/url";
import { BulkActions } from "./BulkActions";
import { listParams } from "./listParams";
import { RunTable } from "./RunTable";
import { SavedViews } from "./SavedViews";

export default function RunsPage() {
  const [params, update] = useParams();
  const [q, setQ] = useFilter();
  const list = useInfiniteQuery(runListQuery(listParams(params)));
  const stats = useQuery(statsQuery(q));
  const isLive = params.has("live");
  useLiveNews("runs", isLive, () => {
    void list.refetch({ cancelRefetch: false });
    void stats.refetch({ cancelRefetch: false });
  });
  const loadMore = () => {
    if (list.hasNextPage && !list.isFetching && !list.isError) void list.fetchNextPage();
  };
  const liveButton = (
    <button
      className="button live"
      aria-pressed={isLive}
      onClick={() => update({ live: isLive ? null : "1" }, { replace: true })}
    >
      Live
    </button>
  );
  return (
    <Page
      title="Runs"
      controls={
        <>
          <FilterBar q={q} onChange={setQ} />
          {liveButton}
        </>
      }
    >
      {!list.isLoadingError && (
        <div className="panel">
          <Async query={stats} height={70}>
            {(data) => (
              <Totals stats={data} show={["runs", "failed", "findings", "p50", "p95", "cost", "costPerRun", "score"]} />
            )}
          </Async>
        </div>
      )}
      <div className="row spread">
        <SavedViews />
        <BulkActions q={q} />
      </div>
      <Async query={list} height={400}>
        {({ pages }) => {
          const runs = pages.flatMap((page) => page.runs);
          if (runs.length > 0 || list.hasNextPage)
            return <RunTable runs={runs} hasMore={list.hasNextPage} pages={pages.length} onNearEnd={loadMore} />;
          return (
            <Empty icon={SearchX} title="No runs match">
              {q && (
                <>
                  <button className="link" onClick={() => setQ("")}>
                    Clear the filter
                  </button>
                  , or a
                </>
              )}
              {!q && "A"}dd <code>is:any</code> to include traces with no agent, model or tool span.
            </Empty>
          );
        }}
      </Async>
    </Page>
  );
}
