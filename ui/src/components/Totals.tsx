import type { Figures, Schema } from "../api/client";
import { compact, count, duration, money, percent, score, type Maybe } from "../lib/format";
import { Cost } from "./Badges";
import { Stat, Trend } from "./Layout";

interface Measure {
  label: string;
  value: (figures: Figures) => Maybe<number>;
  format: (value: Maybe<number>) => string;
  better?: "lower" | "higher";
}

const per = (total: Maybe<number>, amount: number) => (total == null || amount === 0 ? null : total / amount);

const MEASURES = {
  runs: { label: "Runs", value: (figures) => figures.runs, format: count },
  failed: { label: "Failed", value: (figures) => figures.error_rate, format: percent, better: "lower" },
  findings: {
    label: "With findings",
    value: (figures) => per(figures.runs_with_findings, figures.runs),
    format: percent,
    better: "lower",
  },
  p50: { label: "Median time", value: (figures) => figures.p50_ms, format: duration, better: "lower" },
  p95: { label: "p95 time", value: (figures) => figures.p95_ms, format: duration, better: "lower" },
  cost: { label: "Cost", value: (figures) => figures.cost_usd, format: money, better: "lower" },
  costPerRun: {
    label: "Cost per run",
    value: (figures) => per(figures.cost_usd, figures.runs),
    format: money,
    better: "lower",
  },
  calls: { label: "Model calls", value: (figures) => figures.llm_calls, format: compact },
  tokens: { label: "Tokens", value: (figures) => figures.total_tokens, format: compact },
  cached: { label: "Input from cache", value: (figures) => figures.cache_hit_rate, format: percent, better: "higher" },
  score: { label: "Mean score", value: (figures) => figures.mean_score, format: score, better: "higher" },
} satisfies Record<string, Measure>;

/** Headline figures, each against the period before if the filter has one. */
export function Totals({ stats, show }: { stats: Schema["Stats"]; show: (keyof typeof MEASURES)[] }) {
  return (
    <div className="stats">
      {show.map((name) => {
        const { label, value, format, better }: Measure = MEASURES[name];
        const trend = stats.previous && (
          <Trend now={value(stats)} before={value(stats.previous)} better={better} format={format} />
        );
        return (
          <Stat key={name} label={label} aside={trend}>
            {name === "cost" ? <Cost of={stats} /> : format(value(stats))}
          </Stat>
        );
      })}
    </div>
  );
}
