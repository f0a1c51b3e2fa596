import { useState, type PointerEvent } from "react";
import { durationTick } from "../../lib/format";
import { place, ticks, type Window } from "./timeline";

/** Dragging zooms to the stretch covered, and scrolling sideways pans. */
export function Axis({ window, onZoom }: { window: Window; onZoom: (window: Window) => void }) {
  const [drag, setDrag] = useState<[number, number]>();
  const length = window.to - window.from;
  const timeAt = ({ clientX, currentTarget }: PointerEvent) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    return window.from + Math.max(0, Math.min(1, (clientX - left) / width)) * length;
  };
  const covered = drag && { from: Math.min(...drag), to: Math.max(...drag) };
  // Deep in a zoom, times from the run's start would all read alike.
  const origin = length < window.from / 20 ? window.from : 0;
  return (
    <div
      className="axis"
      onPointerDown={(event) => {
        event.currentTarget.setPointerCapture(event.pointerId);
        setDrag([timeAt(event), timeAt(event)]);
      }}
      onPointerMove={(event) => setDrag(drag && [drag[0], timeAt(event)])}
      onPointerUp={() => {
        if (covered && covered.to - covered.from > length / 100) onZoom(covered);
        setDrag(undefined);
      }}
      onWheel={({ deltaX, currentTarget }) => {
        const shift = (deltaX / currentTarget.clientWidth) * length;
        if (shift) onZoom({ from: window.from + shift, to: window.to + shift });
      }}
    >
      {ticks({ from: window.from - origin, to: window.to - origin }, 7)
        .filter((tick) => tick + origin < window.to - length / 12)
        .map((tick) => (
          <span key={tick} style={{ left: place(window, tick + origin, 0)?.left }}>
            {origin === 0 ? durationTick(tick) : tick === 0 ? durationTick(origin) : `+${durationTick(tick)}`}
          </span>
        ))}
      {covered && <i style={place(window, covered.from, covered.to - covered.from)} />}
    </div>
  );
}
