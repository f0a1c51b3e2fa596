import type { ReactNode } from "react";
import { percent, type Maybe } from "../lib/format";

/** A page whose heading and controls share one line. */
export function Page({ title, controls, children }: { title: string; controls?: ReactNode; children: ReactNode }) {
  return (
    <div className="scroller">
      <title>{`${title} · Hopscope`}</title>
      <div className="page">
        <header className="page-head">
          <h1>{title}</h1>
          {controls}
        </header>
        {children}
      </div>
    </div>
  );
}

export function Panel({ title, aside, children }: { title: ReactNode; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="panel">
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Stat({ label, children, aside }: { label: string; children: ReactNode; aside?: ReactNode }) {
  return (
    <div className="stat">
      <span className="label">{label}</span>
      <span className="stat-value">
        <b>{children}</b>
        {aside}
      </span>
    </div>
  );
}

interface TrendProps {
  now: Maybe<number>;
  before: Maybe<number>;
  /** Which way is an improvement, if either is. */
  better?: "lower" | "higher";
  format: (value: number) => string;
}

/** Smaller changes are shown without praise or blame. */
const NOTABLE_CHANGE = 0.05;

export function Trend({ now, before, better, format }: TrendProps) {
  if (now == null || !before) return null;
  const change = now / before - 1;
  const tone =
    !better || Math.abs(change) < NOTABLE_CHANGE ? "muted" : change < 0 === (better === "lower") ? "good" : "bad";
  return (
    <span className={`trend ${tone}`} title={`${format(before)} in the period before`}>
      {change > 0 ? "↑" : change < 0 ? "↓" : ""}
      {percent(Math.abs(change))}
    </span>
  );
}

/** Names and values. Rows without a value are left out. */
export function Facts({ rows }: { rows: [name: string, value: ReactNode][] }) {
  return (
    <dl className="facts">
      {rows
        .filter(([, value]) => value != null && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
