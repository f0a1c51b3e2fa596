/** Figures over time. A click on a step, or a drag over several, opens their runs. */
import { useEffect, useEffectEvent, useRef, useState } from "react";
import uPlot from "uplot";
import { useLocation } from "wouter";
import type { Schema } from "../api/client";
import { between } from "../lib/filter";
import {
  clock,
  compact,
  count,
  day,
  dayAndClock,
  duration,
  durationTick,
  money,
  moneyTick,
  score,
  type Maybe,
} from "../lib/format";
import { valueText } from "../lib/json";
import { COUNT_STEPS, DURATION_STEPS } from "../lib/steps";
import { useTheme } from "../lib/theme";
import { runsHref } from "../lib/url";
import { Named } from "./Badges";

export interface ChartSeries {
  name: string;
  /** A CSS variable, as `var(--accent)`. */
  color: string;
  /** Bars stack on the bars before them. */
  shape: "bars" | "line" | "dashes";
  values: Maybe<number>[];
}

interface ChartProps {
  label: string;
  /** The filter whose runs the chart counts. */
  q: string;
  time: Pick<Schema["TimeSeries"], "steps" | "end">;
  series: ChartSeries[];
  unit: keyof typeof UNITS;
  height: number;
}

interface Unit {
  format: (value: Maybe<number>) => string;
  tick: (value: number) => string;
  /** The distances that ticks may be apart, if not every round number will do. */
  steps?: number[];
  /** The axis fits the values, and need not start at zero. */
  floats?: boolean;
}

const UNITS = {
  count: { format: count, tick: compact, steps: COUNT_STEPS },
  money: { format: money, tick: moneyTick },
  duration: { format: duration, tick: durationTick, steps: DURATION_STEPS },
  score: { format: score, tick: score, floats: true },
} satisfies Record<string, Unit>;

/** Each bar is drawn from zero to the top of its stack, so the tallest goes first. */
function layers(series: ChartSeries[], length: number): ChartSeries[] {
  let tops = new Array<number>(length).fill(0);
  const bars = series
    .filter(({ shape }) => shape === "bars")
    .map((bar) => {
      tops = tops.map((top, step) => top + (bar.values[step] ?? 0));
      return { ...bar, values: tops.map((top, step) => (bar.values[step] ? top : null)) };
    });
  return [...bars.toReversed(), ...series.filter(({ shape }) => shape !== "bars").toReversed()];
}

function plotOptions(host: HTMLElement, props: ChartProps, drawn: ChartSeries[]): uPlot.Options {
  const style = getComputedStyle(host);
  const paint = (color: string) => style.getPropertyValue(color.slice("var(".length, -1));
  const unit: Unit = UNITS[props.unit];
  const axis = { stroke: paint("var(--muted)"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const [start, end] = [Date.parse(props.time.steps[0] ?? props.time.end), Date.parse(props.time.end)];
  return {
    width: host.clientWidth,
    height: props.height,
    ms: 1,
    padding: [10, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, setScale: false, dist: 6 } },
    scales: {
      x: { range: [start, end] },
      y: {
        range: (_plot, min, max) => (unit.floats ? [Math.ceil(min) - 1, Math.floor(max) + 1] : [0, max * 1.08 || 1]),
      },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 72,
        grid: { show: false },
        values: (_plot, ticks) => ticks.map((tick) => (clock(tick) === "00:00" ? day(tick) : clock(tick))),
      },
      {
        ...axis,
        size: 54,
        space: 26,
        incrs: unit.steps,
        grid: { stroke: paint("var(--line-soft)"), width: 1 },
        values: (_plot, ticks) => ticks.map((tick) => unit.tick(tick)),
      },
    ],
    series: [
      {},
      ...drawn.map(({ shape, color, values }): uPlot.Series => {
        if (shape === "bars")
          return {
            fill: paint(color),
            width: 0,
            points: { show: false },
            paths: uPlot.paths.bars?.({ size: [0.72, 28, 1] }),
          };
        const points = {
          show: shape === "line" && values.filter((value) => value != null).length < 12,
          size: 5,
          fill: paint(color),
        };
        return {
          stroke: paint(color),
          width: shape === "line" ? 1.75 : 1.25,
          dash: shape === "dashes" ? [3, 3] : undefined,
          spanGaps: true,
          points,
        };
      }),
    ],
  };
}

export function Chart(props: ChartProps) {
  const { label, q, time, series, unit, height } = props;
  const host = useRef<HTMLDivElement>(null);
  const [hover, setHover] = useState<{ step: number; x: number; flipped: boolean }>();
  const [, navigate] = useLocation();
  const theme = useTheme();
  const edge = (step: number) => time.steps[step] ?? time.end;

  const draw = useEffectEvent((element: HTMLElement) => {
    const open = (first: number, last: number) => navigate(runsHref(between(q, edge(first), edge(last + 1))));
    const drawn = layers(series, time.steps.length);
    const middles = time.steps.map((start, step) => (Date.parse(start) + Date.parse(edge(step + 1))) / 2);
    const hooks: uPlot.Hooks.Arrays = {
      setCursor: [
        ({ cursor: { idx, left = 0 }, over }) => {
          setHover(
            idx == null ? undefined : { step: idx, x: over.offsetLeft + left, flipped: left > over.clientWidth / 2 },
          );
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          if (width > 0) open(plot.posToIdx(left), plot.posToIdx(left + width));
        },
      ],
    };
    const data: uPlot.AlignedData = [
      middles,
      ...drawn.map(({ values }) => middles.map((_, step) => values[step] ?? null)),
    ];
    const plot = new uPlot({ ...plotOptions(element, props, drawn), hooks }, data, element);
    plot.over.addEventListener("click", ({ offsetX }) => open(plot.posToIdx(offsetX), plot.posToIdx(offsetX)));
    return plot;
  });

  // Callers build their series while rendering, so the content tells when to redraw, and the identity does not.
  const content = JSON.stringify([q, time.steps, series]);
  useEffect(() => {
    const element = host.current;
    if (!element) return;
    const plot = draw(element);
    const observer = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  }, [content, theme, height]);

  return (
    <figure className="chart">
      <figcaption className="legend">
        <span className="grow">{label}</span>
        {series.map(({ name, color, shape }) => (
          <span key={name} data-shape={shape}>
            <Named color={color}>{name}</Named>
          </span>
        ))}
      </figcaption>
      <div ref={host} role="img" aria-label={`Chart: ${label}`} style={{ height }} />
      {hover && (
        <div className="chart-tip" data-flipped={hover.flipped} style={{ left: hover.x }}>
          <b>{dayAndClock(edge(hover.step))}</b>
          {series.map(({ name, color, values }) => (
            <div key={name} className="row spread">
              <Named color={color}>{name}</Named>
              {UNITS[unit].format(values[hover.step])}
            </div>
          ))}
          <span className="muted">Click or drag to see the runs</span>
        </div>
      )}
    </figure>
  );
}

/** One figure from each step of a series. */
export function figure(
  series: Maybe<Schema["Series"]>,
  pick: (figures: Schema["Figures"]) => Maybe<number>,
): Maybe<number>[] {
  return series?.points.map((point) => point && pick(point)) ?? [];
}

export const stepName = ({ step }: Schema["TimeSeries"]) => valueText(step).replace("_", " ");
