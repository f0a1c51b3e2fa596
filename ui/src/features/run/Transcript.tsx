import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { MessagesSquare } from "lucide-react";
import { useEffect, useMemo, useRef, type CSSProperties } from "react";
import { api, body, type Schema } from "../../api/client";
import { KindIcon } from "../../components/Badges";
import { Messages } from "../../components/Messages";
import { Async, Empty, Notice } from "../../components/States";
import { More } from "../../components/Table";
import { compact, duration, money, plural } from "../../lib/format";
import { THINNED } from "../span/BodyNotices";
import { nestTurns, type Entry } from "./cards";
import type { RunContext } from "./context";
import { findSpan, spanLabel } from "./tree";

const TURNS_PER_PAGE = 40;

export default function Transcript(context: RunContext) {
  const { run, tree } = context;
  const traces = useMemo(() => [...new Set(run.spans.map((span) => span.trace_id ?? run.trace_id))], [run]);
  const query = useInfiniteQuery({
    queryKey: ["transcript", traces, run.llm_calls],
    queryFn: ({ pageParam: { trace, offset }, signal }) => {
      const params = { path: { trace_id: traces[trace] ?? run.trace_id }, query: { offset, limit: TURNS_PER_PAGE } };
      return body(api.GET("/api/runs/{trace_id}/transcript", { params, signal }));
    },
    initialPageParam: { trace: 0, offset: 0 },
    getNextPageParam: (page, _pages, { trace, offset }) => {
      if (offset + TURNS_PER_PAGE < page.total) return { trace, offset: offset + TURNS_PER_PAGE };
      return trace + 1 < traces.length ? { trace: trace + 1, offset: 0 } : undefined;
    },
    placeholderData: keepPreviousData,
  });
  const position = (turn: Schema["Turn"]) => tree.positions.get(turn.span_id) ?? tree.spans.length;
  return (
    <Async query={{ ...query, isPlaceholderData: false }}>
      {({ pages }) => {
        const turns = pages.flatMap((page) => page.turns).sort((a, b) => position(a) - position(b));
        return (
          <div className="view transcript stack">
            {turns.length === 0 && !query.hasNextPage && (
              <Empty icon={MessagesSquare} title="No model calls in this run" />
            )}
            <Entries context={context} entries={nestTurns(tree, turns)} />
            {query.hasNextPage && <More onClick={() => void query.fetchNextPage()} />}
          </div>
        );
      }}
    </Async>
  );
}

function Entries({ context, entries }: { context: RunContext; entries: Entry[] }) {
  return entries.map((entry) => {
    if (entry.type === "turn") return <Turn key={entry.turn.span_id} context={context} turn={entry.turn} />;
    const { agent } = entry;
    return (
      <details
        key={agent.span_id}
        open
        className="agent-card"
        style={{ "--agent": context.colorOf(agent.agent) } as CSSProperties}
      >
        <summary>
          <KindIcon kind="agent" />
          <b className="grow clip">{spanLabel(agent)}</b>
          {agent.error != null && <span className="bad">Failed</span>}
          <span className="meta">
            <span>{duration(agent.duration_ms)}</span>
            <span>{money(agent.inclusive_cost_usd)}</span>
          </span>
        </summary>
        <div className="stack">
          <Entries context={context} entries={entry.entries} />
        </div>
      </details>
    );
  });
}

function Turn({ context, turn }: { context: RunContext; turn: Schema["Turn"] }) {
  const span = findSpan(context.tree, turn.span_id);
  const isSelected = turn.span_id === context.selected;
  const heading = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (isSelected) heading.current?.scrollIntoView({ block: "nearest" });
  }, [isSelected]);
  const isEmpty = turn.input_messages.length + turn.output_messages.length + turn.repeated_messages === 0;
  return (
    <div className="turn" aria-current={isSelected}>
      <button ref={heading} className="meta" onClick={() => context.select(turn.span_id)}>
        <b>{span ? spanLabel(span) : "Model call"}</b>
        <span>
          {compact(span?.call?.usage.input_tokens)} → {compact(span?.call?.usage.output_tokens)} tokens
        </span>
        <span>{duration(span?.duration_ms)}</span>
        <span>{money(span?.call?.cost_usd)}</span>
        {turn.repeated_messages > 0 && <span>after {plural(turn.repeated_messages, "earlier message")}</span>}
      </button>
      <Messages messages={[...turn.input_messages, ...turn.output_messages]} />
      {span?.error != null && <Notice tone="bad">{span.error || "The call failed."}</Notice>}
      {isEmpty && <span className="muted">{turn.thinned ? THINNED : "No messages were recorded for this call."}</span>}
    </div>
  );
}
