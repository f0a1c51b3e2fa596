import { Maximize2, ZoomIn, ZoomOut } from "lucide-react";
import { useEffect, useEffectEvent, useMemo, useState } from "react";
import { IconButton } from "../../components/Controls";
import { count } from "../../lib/format";
import { useHotkeys } from "../../lib/hotkeys";
import { useParams } from "../../lib/url";
import { useVirtualRows } from "../../lib/virtual";
import { Axis } from "./Axis";
import type { RunContext } from "./context";
import { clamp, zoom, type Window } from "./timeline";
import { findSpan, flatten, isBelow, type Row } from "./tree";
import { marksOf, ROW_HEIGHT, rowId, WaterfallRow } from "./WaterfallRow";

/** The view bar and the axis, which stay in place above the rows. */
const STICKY_HEIGHT = 74;
/** More matches than this are marked where they are visible, and not all unfolded. */
const MAX_REVEALED = 200;

/** Folds are remembered by id, because positions shift while a run grows. */
function useIdSet({ positions }: RunContext["tree"]) {
  const [ids, setIds] = useState<ReadonlySet<string>>(new Set());
  const indexes = useMemo(() => new Set([...ids].map((id) => positions.get(id) ?? -1)), [ids, positions]);
  const put = (id: string, isIn: boolean) =>
    setIds(new Set(isIn ? [...ids, id] : [...ids].filter((other) => other !== id)));
  return [indexes, put] as const;
}

export function Waterfall({ context, matches }: { context: RunContext; matches: number[] }) {
  const { run, tree, selected, select } = context;
  const [params, update] = useParams();
  const tidy = !params.has("all");
  const [collapsed, setCollapsed] = useIdSet(tree);
  const [opened, setOpened] = useIdSet(tree);
  const [zoomed, setZoomed] = useState<Window>();

  const marks = useMemo(() => marksOf(run), [run]);
  const matched = useMemo(() => new Set(matches), [matches]);
  const current = tree.positions.get(selected ?? "") ?? -1;
  const [folded, kept] = useMemo(() => {
    const kept = [
      ...matches.slice(0, MAX_REVEALED),
      ...run.findings.flatMap(({ span_id }) => tree.positions.get(span_id) ?? []),
    ];
    return [flatten(tree, marks.wallMs, { tidy, collapsed, opened, kept, revealed: [] }), kept] as const;
  }, [run, tree, marks, tidy, collapsed, opened, matches]);
  // Moving between visible rows is the common case, and must not lay a huge run out again.
  const { rows, hidden } = useMemo(() => {
    if (current < 0 || folded.rows.some((row) => row.type === "span" && row.index === current)) return folded;
    return flatten(tree, marks.wallMs, { tidy, collapsed, opened, kept, revealed: [current] });
  }, [folded, current, tree, marks, tidy, collapsed, opened, kept]);
  const activeRow = useMemo(
    () => rows.findIndex((row) => row.type === "span" && row.index === current),
    [rows, current],
  );

  const { listRef, virtualizer, items, height, placed } = useVirtualRows(rows.length, ROW_HEIGHT, STICKY_HEIGHT);
  const showSelection = useEffectEvent(() => {
    if (activeRow >= 0) virtualizer.scrollToIndex(activeRow);
  });
  useEffect(() => {
    if (placed) showSelection();
  }, [selected, placed]);

  const window = useMemo(() => clamp(zoomed ?? { from: 0, to: marks.wallMs }, marks.wallMs), [zoomed, marks]);
  const zoomToSpan = (id: string | null) => {
    const span = findSpan(tree, id);
    if (span?.duration_ms) setZoomed(zoom({ from: span.start_ms, to: span.start_ms + span.duration_ms }, 1.1));
  };
  const choose = (row: Row | undefined) => {
    const id = tree.spans[row?.index ?? -1]?.span_id;
    if (!id) return;
    if (row?.type === "repeats") setOpened(id, true);
    select(id);
  };
  const fold = (row: Row | undefined, collapse: boolean) => {
    const id = tree.spans[row?.index ?? -1]?.span_id;
    if (!row || !id) return;
    if (row.type === "repeats") setOpened(id, true);
    else setCollapsed(id, collapse);
    if (collapse && isBelow(tree, current, row.index)) select(id);
  };
  const move = (by: number) => () => choose(rows[Math.max(0, activeRow + by)]);
  const left = () => {
    const row = rows[activeRow];
    if (row?.type === "span" && row.expanded) fold(row, true);
    else choose(rows.findLast((above, position) => position < activeRow && above.level < (row?.level ?? 0)));
  };
  useHotkeys({
    j: move(1),
    k: move(-1),
    ...(selected && {
      ArrowDown: move(1),
      ArrowUp: move(-1),
      Home: () => choose(rows[0]),
      End: () => choose(rows.at(-1)),
    }),
    ArrowLeft: left,
    ArrowRight: () => fold(rows[activeRow], false),
    "+": () => setZoomed(zoom(window, 0.5)),
    "-": () => setZoomed(zoom(window, 2)),
    "0": () => setZoomed(undefined),
    z: () => zoomToSpan(selected),
  });

  return (
    <div className="waterfall">
      <div className="waterfall-head">
        <div className="row tight">
          <label className="check grow" title="Hide framework plumbing and collapse repeated calls">
            <input
              type="checkbox"
              checked={tidy}
              onChange={() => update({ all: tidy ? "1" : null }, { replace: true })}
            />
            <span className="clip">Fold noise{hidden > 0 && ` (${count(hidden)})`}</span>
          </label>
          <IconButton icon={ZoomIn} label="Zoom in" onClick={() => setZoomed(zoom(window, 0.5))} />
          <IconButton icon={ZoomOut} label="Zoom out" disabled={!zoomed} onClick={() => setZoomed(zoom(window, 2))} />
          <IconButton
            icon={Maximize2}
            label="Fit the whole run"
            disabled={!zoomed}
            onClick={() => setZoomed(undefined)}
          />
        </div>
        <span className="number">Time</span>
        <span className="number">Cost</span>
        <Axis window={window} onZoom={setZoomed} />
      </div>
      <div
        ref={listRef}
        role="tree"
        aria-label="Spans"
        aria-activedescendant={items.some(({ index }) => index === activeRow) ? rowId(current) : undefined}
        tabIndex={0}
        style={{ height }}
        onKeyDown={(event) => {
          if (event.key === "ArrowDown" && !selected) choose(rows[0]);
        }}
      >
        {items.map(({ index, top }) => {
          const row = rows[index];
          return (
            row && (
              <WaterfallRow
                key={`${row.type} ${row.index}`}
                {...{ context, row, top, window, marks }}
                isMatch={matched.has(row.index)}
                onChoose={() => (row.type === "repeats" ? fold(row, false) : choose(row))}
                onFold={(collapse) => fold(row, collapse)}
                onZoom={zoomToSpan}
              />
            )
          );
        })}
      </div>
      <div className="legend waterfall-key">
        <span>
          <i className="key-critical" />
          Critical path
        </span>
        <span>
          <i className="gap" />
          Wait between agents
        </span>
        <span>
          <i className="key-failed" />
          Failed
        </span>
        <span>Drag on the axis or double-click a span to zoom</span>
      </div>
    </div>
  );
}
