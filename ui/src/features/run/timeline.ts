import { DURATION_STEPS } from "../../lib/steps";

/** The stretch of a run that the waterfall shows, in milliseconds from the run's start. */
export interface Window {
  from: number;
  to: number;
}

const NARROWEST_MS = 0.5;

/** The same length of time, or as much of it as fits, moved to lie within the run. */
export function clamp({ from, to }: Window, wallMs: number): Window {
  const length = Math.max(NARROWEST_MS, Math.min(to - from, wallMs));
  const start = Math.max(0, Math.min(from, wallMs - length));
  return { from: start, to: start + length };
}

/** Scales the window about a point, given as a share of its width. */
export function zoom({ from, to }: Window, factor: number, anchor = 0.5): Window {
  const length = (to - from) * factor;
  const start = from + (to - from - length) * anchor;
  return { from: start, to: start + length };
}

export function ticks({ from, to }: Window, most: number): number[] {
  const step = DURATION_STEPS.find((length) => length * most >= to - from) ?? to - from;
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, position) => (first + position) * step);
}

/** Where a stretch lies across the window, or undefined if it is outside. */
export function place(
  { from, to }: Window,
  start: number,
  length: number,
): { left: string; width: string } | undefined {
  if (start > to || start + length < from) return undefined;
  const [left, right] = [Math.max(start, from), Math.min(start + length, to)];
  const share = (ms: number) => `${(ms / (to - from)) * 100}%`;
  return { left: share(left - from), width: share(right - left) };
}
