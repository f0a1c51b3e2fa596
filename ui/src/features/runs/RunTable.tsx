import { Pin } from "lucide-react";
import { useEffect, useEffectEvent } from "react";
import { Link } from "wouter";
import type { Schema } from "../../api/client";
import { Cost, FindingBadge, findingName, Status, Time } from "../../components/Badges";
import { SortButton } from "../../components/Table";
import { compact, duration, plural, score, shortId } from "../../lib/format";
import { useHotkeys } from "../../lib/hotkeys";
import { href, useParams } from "../../lib/url";
import { useVirtualRows } from "../../lib/virtual";
import { keptListParams, listParams, type List } from "./listParams";

const ROW_HEIGHT = 52;
const HEAD_HEIGHT = 34;
const LOAD_AHEAD = 20;

const COLUMNS: { title: string; sort: List["sort"]; numeric?: boolean }[] = [
  { title: "Question", sort: "query" },
  { title: "Status", sort: "status" },
  { title: "Findings", sort: "findings" },
  { title: "Agents", sort: "agents" },
  { title: "Tokens", sort: "tokens", numeric: true },
  { title: "Cost", sort: "cost", numeric: true },
  { title: "Duration", sort: "duration", numeric: true },
  { title: "Score", sort: "score", numeric: true },
  { title: "Started", sort: "start_time", numeric: true },
];

interface RunTableProps {
  runs: Schema["ListedRun"][];
  hasMore: boolean;
  /** How many pages are loaded. A page of a text search may come back with no runs, and the next is then due. */
  pages: number;
  onNearEnd: () => void;
}

export function RunTable({ runs, hasMore, pages, onNearEnd }: RunTableProps) {
  const [params, update] = useParams();
  const { sort, order } = listParams(params);
  const { listRef, items, height } = useVirtualRows(runs.length, ROW_HEIGHT, HEAD_HEIGHT);
  const isNearEnd = (items.at(-1)?.index ?? 0) >= runs.length - LOAD_AHEAD;
  const loadMore = useEffectEvent(onNearEnd);
  useEffect(() => {
    if (isNearEnd) loadMore();
  }, [isNearEnd, pages]);

  const moveFocus = (by: number) => {
    const links = [...(listRef.current?.querySelectorAll<HTMLElement>(".row-link") ?? [])];
    const link = links[Math.max(0, links.findIndex((link) => link === document.activeElement) + by)];
    link?.focus({ preventScroll: true });
    link?.closest("[role=row]")?.scrollIntoView({ block: "nearest" });
  };
  useHotkeys({ j: () => moveFocus(1), k: () => moveFocus(-1) });

  return (
    <div className="run-table">
      <div role="table" aria-label="Runs" aria-rowcount={hasMore ? -1 : runs.length + 1}>
        <div role="row">
          {COLUMNS.map((column) => {
            const direction = column.sort !== sort ? undefined : order === "asc" ? "ascending" : "descending";
            const flip = () =>
              update({
                sort: column.sort === "start_time" ? null : column.sort,
                order: direction === "descending" ? "asc" : null,
              });
            return (
              <div
                key={column.sort}
                role="columnheader"
                className={column.numeric ? "number" : undefined}
                aria-sort={direction}
              >
                <SortButton title={column.title} direction={direction} onClick={flip} />
              </div>
            );
          })}
        </div>
        <div role="rowgroup" ref={listRef} style={{ height }}>
          {items.map(({ index, top }) => {
            const run = runs[index];
            return (
              run && (
                <RunRow
                  key={run.trace_id}
                  run={run}
                  index={index}
                  top={top}
                  to={href(`/runs/${run.trace_id}`, { ...keptListParams(params), span: run.match?.span_id })}
                />
              )
            );
          })}
        </div>
      </div>
      <p className="list-end">{hasMore ? "Loading more…" : plural(runs.length, "run")}</p>
    </div>
  );
}

function RunRow({ run, index, top, to }: { run: Schema["ListedRun"]; index: number; top: number; to: string }) {
  const [firstFinding, ...otherFindings] = run.finding_kinds;
  const note = run.error ?? (run.error_count > 0 ? plural(run.error_count, "failed span") : null);
  return (
    <div role="row" aria-rowindex={index + 2} style={{ top }}>
      <div role="cell">
        <Link href={to} className="row-link clip" title={run.query ?? undefined}>
          {run.query || run.workflow}
        </Link>
        <small className="clip">
          {run.pinned && <Pin role="img" aria-label="Pinned" />}
          {run.match ? (
            <mark>{run.match.snippet}</mark>
          ) : (
            [run.workflow, shortId(run.trace_id), run.attributes.demo === "true" && "demo"].filter(Boolean).join(" · ")
          )}
        </small>
      </div>
      <div role="cell">
        <Status status={run.status} />
        {note && (
          <small className={run.error ? "clip bad" : "clip"} title={note}>
            {note}
          </small>
        )}
      </div>
      <div role="cell">
        <span className="row tight">{firstFinding && <FindingBadge kind={firstFinding} />}</span>
        {otherFindings.length > 0 && <small className="clip">+ {otherFindings.map(findingName).join(", ")}</small>}
      </div>
      <div role="cell">
        <span className="clip soft" title={run.agent_names.join(", ")}>
          {run.agent_names.join(", ")}
        </span>
        {run.agent_names.length > 1 && (
          <small>
            {plural(run.agent_names.length, "agent")} · {plural(run.hop_count, "hop")}
          </small>
        )}
      </div>
      <div role="cell" className="number soft">
        {compact(run.total_tokens)}
      </div>
      <div role="cell" className="number">
        <Cost of={run} />
      </div>
      <div role="cell" className="number">
        {duration(run.duration_ms)}
      </div>
      <div role="cell" className={run.score == null ? "number muted" : "number"}>
        {score(run.score)}
      </div>
      <div role="cell" className="number muted">
        <Time at={run.start_time} />
      </div>
    </div>
  );
}
