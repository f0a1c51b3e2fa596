import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";
import type { RunSummary } from "../../api/client";
import { runListQuery, runQuery } from "../../api/queries";
import { Badge, Cost, FindingBadge, Status, Time } from "../../components/Badges";
import { Dialog } from "../../components/Dialog";
import { DialogButton } from "../../components/DialogButton";
import { FilterInput } from "../../components/FilterBar";
import { Async, Empty } from "../../components/States";
import { term } from "../../lib/filter";
import { duration, shortId } from "../../lib/format";
import { runHref } from "../../lib/url";

function RunFacts({ run }: { run: RunSummary }) {
  return (
    <span className="meta">
      <Status status={run.status} />
      <code>{shortId(run.trace_id)}</code>
      <span>{duration(run.duration_ms)}</span>
      <span>
        <Cost of={run} />
      </span>
      <Time at={run.start_time} />
      {run.finding_kinds.map((kind) => (
        <FindingBadge key={kind} kind={kind} />
      ))}
    </span>
  );
}

const useRun = (id: string | null) => useQuery({ ...runQuery(id ?? ""), enabled: !!id });

interface PickerProps {
  side: "A" | "B";
  id: string | null;
  /** The run on the other side, whose workflow is offered first. */
  other: string | null;
  onPick: (id: string) => void;
}

export function RunPicker({ side, id, other, onPick }: PickerProps) {
  const [run, otherRun] = [useRun(id).data, useRun(other).data];
  return (
    <section className="panel panel-body row" aria-label={`Run ${side}`}>
      <Badge tone="accent">{side}</Badge>
      <div className="grow stack tight">
        {run ? (
          <>
            <Link href={runHref(run.trace_id)} className="clip">
              <b>{run.query || run.workflow}</b>
            </Link>
            <RunFacts run={run} />
          </>
        ) : (
          <span className="muted">
            {id ?? (side === "A" ? "The run to compare against" : "The run that may have changed")}
          </span>
        )}
      </div>
      <DialogButton label={id ? "Change" : "Choose"}>
        {(close) => (
          <Dialog title={`Choose run ${side}`} wide onClose={close}>
            <RunChoices
              firstFilter={otherRun ? term("workflow", otherRun.workflow) : ""}
              onPick={(picked) => {
                close();
                onPick(picked);
              }}
            />
          </Dialog>
        )}
      </DialogButton>
    </section>
  );
}

function RunChoices({ firstFilter, onPick }: { firstFilter: string; onPick: (id: string) => void }) {
  const [q, setQ] = useState(firstFilter);
  const query = useInfiniteQuery(runListQuery({ q: /^[0-9a-f]{8,32}$/.test(q) ? `is:any id:${q}` : q }));
  return (
    <div className="stack">
      <FilterInput q={q} onChange={setQ} />
      <div className="panel items run-choices">
        <Async query={query}>
          {({ pages: [page] }) =>
            page?.runs.length ? (
              page.runs.map((run) => (
                <button key={run.trace_id} onClick={() => onPick(run.trace_id)}>
                  <b className="clip">{run.query || run.workflow}</b>
                  <RunFacts run={run} />
                </button>
              ))
            ) : (
              <Empty title="No runs match" />
            )
          }
        </Async>
      </div>
    </div>
  );
}
