import { ChevronRight, Repeat, RotateCw, TriangleAlert } from "lucide-react";
import { useMemo, type CSSProperties } from "react";
import type { Run, Span } from "../../api/client";
import { findingName, KindIcon } from "../../components/Badges";
import { compact, count, duration, money, type Maybe } from "../../lib/format";
import type { RunContext } from "./context";
import { place, type Window } from "./timeline";
import { spanLabel, type Row, type Tree } from "./tree";

export const ROW_HEIGHT = 28;
const INDENT = 14;
const DEEPEST_INDENT = 12;
/** More marks than this in one row are thinned, since they would be narrower than a pixel. */
const MAX_MARKS = 120;
/** As a share of the window. */
const NARROWEST_MARK = 1 / 300;

export const rowId = (index: number) => `span-row-${index}`;

/** What is drawn over the bars, by span id. */
export function marksOf(run: Run) {
  return {
    wallMs: run.spans.reduce((end, span) => Math.max(end, span.start_ms + (span.duration_ms ?? 0)), run.duration_ms),
    path: Map.groupBy(run.critical_path, (segment) => segment.span_id),
    findings: Map.groupBy(run.findings, (finding) => finding.span_id),
    gaps: new Map(run.hops.map((hop) => [hop.to_span, hop.gap_ms])),
  };
}

function thinned<T extends { start_ms: number; duration_ms?: number | null }>(all: T[], { from, to }: Window): T[] {
  const visible = all.filter(({ start_ms, duration_ms }) => start_ms <= to && start_ms + (duration_ms ?? 0) >= from);
  const stride = Math.ceil(visible.length / MAX_MARKS);
  return visible.filter((_, position) => position % stride === 0);
}

function sumKnown(values: Maybe<number>[]): number | null {
  return values.reduce<number | null>((total, value) => (value == null ? total : (total ?? 0) + value), null);
}

function measure(tree: Tree, row: Row, window: Window, marks: ReturnType<typeof marksOf>) {
  const spans = (row.type === "span" ? [row.index] : row.members).flatMap((index) => tree.spans[index] ?? []);
  // The slivers of a parent's own time between its children would look like dirt.
  const shortest = row.type === "span" && row.expanded !== undefined ? (window.to - window.from) * NARROWEST_MARK : 0;
  const segments = spans.flatMap((span) => marks.path.get(span.span_id) ?? []);
  return {
    spans,
    bars: thinned(spans, window),
    path: thinned(
      segments.filter((segment) => segment.duration_ms >= shortest),
      window,
    ),
    time: sumKnown(spans.map((span) => span.duration_ms)),
    cost: sumKnown(spans.map((span) => span.inclusive_cost_usd)),
  };
}

interface RowProps {
  context: RunContext;
  row: Row;
  top: number;
  window: Window;
  marks: ReturnType<typeof marksOf>;
  isMatch: boolean;
  onChoose: () => void;
  onFold: (collapse: boolean) => void;
  onZoom: (spanId: string) => void;
}

export function WaterfallRow(props: RowProps) {
  const { context, row, top, window, marks } = props;
  const { tree } = context;
  // A row can stand for thousands of spans, and is rendered again at every scroll.
  const { spans, bars, path, time, cost } = useMemo(
    () => measure(tree, row, window, marks),
    [tree, row, window, marks],
  );
  const span = spans[0];
  if (!span) return null;
  const gap = row.type === "span" ? (marks.gaps.get(span.span_id) ?? 0) : 0;
  const gapPlace = gap > (window.to - window.from) * NARROWEST_MARK && place(window, span.start_ms - gap, gap);
  return (
    <div
      id={rowId(row.index)}
      role="treeitem"
      className="span-row"
      aria-level={row.level + 1}
      aria-selected={row.type === "span" && span.span_id === context.selected}
      aria-expanded={row.type === "span" ? row.expanded : false}
      data-kind={row.type === "span" ? span.kind : "repeats"}
      data-match={props.isMatch}
      style={{ top, "--agent": context.colorOf(span.agent) } as CSSProperties}
      onClick={props.onChoose}
      onDoubleClick={() => props.onZoom(span.span_id)}
    >
      <div className="span-name">
        <i className="guides" style={{ width: Math.min(row.level, DEEPEST_INDENT) * INDENT }} />
        <span
          className="twisty"
          onClick={(event) => {
            if (row.type !== "span" || row.expanded === undefined) return;
            event.stopPropagation();
            props.onFold(row.expanded);
          }}
        >
          {(row.type === "repeats" || row.expanded !== undefined) && <ChevronRight />}
        </span>
        {row.type === "span" ? (
          <SpanName span={span} marks={marks} />
        ) : (
          <RepeatsName spans={spans} period={row.period} />
        )}
      </div>
      <span className="number">{duration(time)}</span>
      <span className="number">{cost != null && money(cost)}</span>
      <div className="track">
        {gapPlace && <i className="gap" style={gapPlace} title={`Waited ${duration(gap)}`} />}
        {bars.map((member, position) => (
          <i
            key={position}
            className="bar"
            data-failed={member.error != null}
            data-open={member.duration_ms == null}
            style={place(window, member.start_ms, member.duration_ms ?? marks.wallMs - member.start_ms)}
          />
        ))}
        {path.map((segment, position) => (
          <i key={position} className="critical" style={place(window, segment.start_ms, segment.duration_ms)} />
        ))}
      </div>
    </div>
  );
}

function SpanName({ span, marks }: { span: Span; marks: RowProps["marks"] }) {
  const findings = marks.findings.get(span.span_id);
  const { input_tokens, output_tokens } = span.call?.usage ?? {};
  return (
    <>
      <KindIcon kind={span.kind} />
      <span className={span.error == null ? "span-label clip" : "span-label clip bad"} title={span.name}>
        {spanLabel(span)}
      </span>
      {span.retry_of && (
        <RotateCw className="warn" role="img" aria-label="Retry">
          <title>Retry of a failed attempt</title>
        </RotateCw>
      )}
      {findings && (
        <TriangleAlert
          className="warn"
          role="img"
          aria-label={findings.map(({ kind }) => findingName(kind)).join(", ")}
        >
          <title>{findings.map(({ message }) => message).join("\n")}</title>
        </TriangleAlert>
      )}
      <small className="clip" title={span.error ?? undefined}>
        {span.error != null
          ? span.error || "failed"
          : span.call?.counted && input_tokens != null && `${compact(input_tokens)} → ${compact(output_tokens)}`}
      </small>
    </>
  );
}

function RepeatsName({ spans, period }: { spans: Span[]; period: number }) {
  const names = spans.slice(0, period).map(spanLabel).join(", ");
  return (
    <>
      <Repeat className="muted" />
      <span className="span-label">{count(spans.length / period)} more times</span>
      <small className="clip" title={names}>
        {names}
      </small>
    </>
  );
}
