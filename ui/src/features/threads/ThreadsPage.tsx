import { keepPreviousData, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { MessagesSquare } from "lucide-react";
import { Link } from "wouter";
import { api, body, type Schema } from "../../api/client";
import { Badge, Cost, FindingBadge, Status, Time } from "../../components/Badges";
import { FilterBar } from "../../components/FilterBar";
import { Page, Panel, Stat } from "../../components/Layout";
import { Async, Empty } from "../../components/States";
import { More } from "../../components/Table";
import { term } from "../../lib/filter";
import { count, duration, plural, score } from "../../lib/format";
import { href, runHref, runsHref, useFilter, useParams } from "../../lib/url";

export default function ThreadsPage() {
  const [q, setQ] = useFilter();
  const [params] = useParams();
  const list = useInfiniteQuery({
    queryKey: ["threads", q],
    queryFn: ({ pageParam: offset }) => body(api.GET("/api/threads", { params: { query: { q, offset } } })),
    initialPageParam: 0,
    getNextPageParam: (page) => page.next_offset,
    placeholderData: keepPreviousData,
  });
  return (
    <Page title="Threads" controls={<FilterBar q={q} onChange={setQ} />}>
      <Async query={list} height={400}>
        {({ pages }) => {
          const threads = pages.flatMap((page) => page.threads);
          const open = params.get("id") ?? threads[0]?.thread;
          if (open === undefined) {
            return (
              <Empty icon={MessagesSquare} title={q ? "No threads match" : "No threads yet"}>
                Runs form a thread when they share <code>gen_ai.conversation.id</code> or <code>session.id</code>.
              </Empty>
            );
          }
          return (
            <div className="master-detail">
              <nav className="panel items" aria-label="Threads">
                {threads.map((thread) => (
                  <Link
                    key={thread.thread}
                    href={href("/threads", { q: q || null, id: thread.thread })}
                    replace
                    aria-current={thread.thread === open}
                  >
                    <span className="row">
                      <b className="grow clip">{thread.query || thread.thread}</b>
                      <small>
                        <Time at={thread.last_start} />
                      </small>
                    </span>
                    <span className="meta">
                      <span>{plural(thread.run_count, "run")}</span>
                      <span>
                        <Cost of={thread} />
                      </span>
                      {thread.user && <span className="clip">{thread.user}</span>}
                      {thread.failed_runs > 0 && <span className="bad">{thread.failed_runs} failed</span>}
                    </span>
                  </Link>
                ))}
                {list.hasNextPage && <More onClick={() => void list.fetchNextPage()} />}
              </nav>
              <Thread id={open} />
            </div>
          );
        }}
      </Async>
    </Page>
  );
}

function Thread({ id }: { id: string }) {
  const query = useQuery({
    queryKey: ["thread", id],
    queryFn: () => body(api.GET("/api/threads/{thread}", { params: { path: { thread: id } } })),
  });
  return (
    <Panel
      title={`Thread ${id}`}
      aside={
        <Link className="button quiet" href={runsHref(term("thread", id))}>
          Open as a list
        </Link>
      }
    >
      <Async query={query}>
        {(thread) => (
          <>
            <div className="stats">
              <Stat label="Runs">{count(thread.run_count)}</Stat>
              <Stat label="Model calls">{count(thread.llm_calls)}</Stat>
              <Stat label="Cost">
                <Cost of={thread} />
              </Stat>
              <Stat label="First to last">
                {duration(Date.parse(thread.last_start) - Date.parse(thread.first_start))}
              </Stat>
            </div>
            <ol className="hops panel-body">
              {thread.runs.map((run) => (
                <ThreadRun key={run.trace_id} run={run} />
              ))}
            </ol>
            {thread.run_count > thread.runs.length && (
              <p className="list-end">The first {count(thread.runs.length)} runs</p>
            )}
          </>
        )}
      </Async>
    </Panel>
  );
}

function ThreadRun({ run }: { run: Schema["RunSummary"] }) {
  return (
    <li className="card">
      <div className="card-body stack tight linked">
        <Link className="row-link" href={runHref(run.trace_id)}>
          {run.query || run.workflow}
        </Link>
        {run.error && <span className="bad clip">{run.error}</span>}
        <div className="meta">
          <Status status={run.status} />
          <span>{duration(run.duration_ms)}</span>
          <span>
            <Cost of={run} />
          </span>
          <span className="clip">{run.agent_names.join(", ")}</span>
          <Time at={run.start_time} />
          {run.score != null && <Badge>Score {score(run.score)}</Badge>}
          {run.finding_kinds.map((kind) => (
            <FindingBadge key={kind} kind={kind} />
          ))}
        </div>
      </div>
    </li>
  );
}
