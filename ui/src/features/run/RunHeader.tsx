import { ChevronDown, ChevronRight, ChevronUp, MessagesSquare, User } from "lucide-react";
import { Link, useLocation } from "wouter";
import type { Run } from "../../api/client";
import { Badge, Cost, DemoBadge, Status } from "../../components/Badges";
import { CopyButton, IconButton } from "../../components/Controls";
import { term } from "../../lib/filter";
import { compact, dayAndClock, duration, fullTime, money, plural, score, shortId } from "../../lib/format";
import { useHotkeys } from "../../lib/hotkeys";
import { diffHref, href, runsHref, threadHref, useParams } from "../../lib/url";
import { keptListParams } from "../runs/listParams";
import { useNeighbours } from "./neighbours";
import { RunActions } from "./RunActions";

export function RunHeader({ run }: { run: Run }) {
  const [params] = useParams();
  const [, navigate] = useLocation();
  const { previous, next } = useNeighbours(run, params);
  const go = (id: string | undefined) => {
    if (id) navigate(href(`/runs/${id}`, { ...keptListParams(params), view: params.get("view") }));
  };
  useHotkeys({ "[": () => go(previous), "]": () => go(next) });
  return (
    <header className="run-head">
      <div className="row">
        <nav className="crumbs grow" aria-label="Breadcrumb">
          <Link href={href("/runs", keptListParams(params))}>Runs</Link>
          <ChevronRight />
          <Link href={runsHref(term("workflow", run.workflow))} className="clip">
            {run.workflow}
          </Link>
          <ChevronRight />
          <code title={run.trace_id}>{shortId(run.trace_id)}</code>
          <CopyButton text={run.trace_id} label="Copy the trace id" />
          <DemoBadge run={run} />
        </nav>
        <RunActions run={run} />
        <div className="row joined">
          <IconButton icon={ChevronUp} label="Previous run" disabled={!previous} onClick={() => go(previous)} />
          <IconButton icon={ChevronDown} label="Next run" disabled={!next} onClick={() => go(next)} />
        </div>
      </div>
      <h1 title={run.query ?? undefined}>{run.query || run.workflow}</h1>
      <div className="meta">
        <Status status={run.status} />
        <span>
          <b>{duration(run.duration_ms)}</b>
        </span>
        {run.llm_calls > 0 && (
          <span>
            <b>
              <Cost of={run} />
            </b>
            {run.budget.usd != null && ` of ${money(run.budget.usd)} budget`}
          </span>
        )}
        {run.total_tokens != null && (
          <span>
            <b>{compact(run.total_tokens)}</b> tokens
          </span>
        )}
        <span>{plural(run.llm_calls, "call")}</span>
        {run.score != null && (
          <span>
            score <b>{score(run.score)}</b>
          </span>
        )}
        <time dateTime={run.start_time} title={fullTime(run.start_time)}>
          {dayAndClock(run.start_time)}
        </time>
        {run.user && (
          <Link href={runsHref(term("user", run.user))} className="row tight">
            <User role="img" aria-label="User" />
            <span className="clip">{run.user}</span>
          </Link>
        )}
        {run.thread && (
          <Link href={threadHref(run.thread)} className="row tight">
            <MessagesSquare role="img" aria-label="Thread" />
            <span className="clip">{run.thread}</span>
          </Link>
        )}
        {run.replay_of && (
          <Link href={diffHref(run.replay_of, run.trace_id)}>
            <Badge tone="accent">Replay of {shortId(run.replay_of)}</Badge>
          </Link>
        )}
      </div>
    </header>
  );
}
