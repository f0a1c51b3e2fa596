import { useQuery } from "@tanstack/react-query";
import { ArrowRight, Gauge } from "lucide-react";
import { Link } from "wouter";
import type { Figures, Schema } from "../../api/client";
import { previousSeriesQuery, seriesQuery, statsQuery } from "../../api/queries";
import { findingName, Meter } from "../../components/Badges";
import { Chart, figure, stepName, type ChartSeries } from "../../components/Chart";
import { FilterBar } from "../../components/FilterBar";
import { Page, Panel, Trend } from "../../components/Layout";
import { Async, Empty } from "../../components/States";
import { Totals } from "../../components/Totals";
import { and, term, timePart, withoutTime } from "../../lib/filter";
import { count, type Maybe } from "../../lib/format";
import { href, LAST_WEEK, runsHref, useFilter } from "../../lib/url";
import { Budgets } from "../alerts/Budgets";
import { OpenAlerts } from "../alerts/OpenAlerts";

const ACCENT = "var(--accent)";

export default function OverviewPage() {
  const [q, setQ] = useFilter(LAST_WEEK);
  const stats = useQuery(statsQuery(q, "finding"));
  const series = useQuery(seriesQuery(q));
  const before = useQuery(previousSeriesQuery(q)).data;
  return (
    <Page title="Overview" controls={<FilterBar q={q} onChange={setQ} />}>
      <Async query={stats} height={600}>
        {(totals) =>
          totals.runs === 0 ? (
            <Empty icon={Gauge} title="No runs match">
              {timePart(q) ? (
                <button className="link" onClick={() => setQ(withoutTime(q))}>
                  Look at all time
                </button>
              ) : (
                <Link href={runsHref("is:any")}>See every trace</Link>
              )}
            </Empty>
          ) : (
            <Async query={series} height={600}>
              {(time) => <Panels q={q} stats={totals} time={time} before={before} />}
            </Async>
          )
        }
      </Async>
    </Page>
  );
}

function Onward({ to, children }: { to: string; children: string }) {
  return (
    <Link href={to} className="button quiet">
      {children}
      <ArrowRight />
    </Link>
  );
}

interface PanelsProps {
  q: string;
  stats: Schema["Stats"];
  time: Schema["TimeSeries"];
  before: Maybe<Schema["TimeSeries"]>;
}

function Panels({ q, stats, time, before }: PanelsProps) {
  type Pick = (figures: Figures) => Maybe<number>;
  const now = (name: string, shape: ChartSeries["shape"], color: string, pick: Pick): ChartSeries => ({
    name,
    shape,
    color,
    values: figure(time.series[0], pick),
  });
  const earlier = (pick: Pick): ChartSeries[] =>
    before?.series[0] && before.step === time.step
      ? [{ name: "Period before", shape: "dashes", color: "var(--muted)", values: figure(before.series[0], pick) }]
      : [];
  const cost: Pick = (point) => point.cost_usd;
  const chart = { q, time };
  return (
    <div className="overview">
      <Panel title="Runs and latency" aside={<Onward to={runsHref(q)}>Runs</Onward>}>
        <Totals stats={stats} show={["runs", "failed", "p50", "p95"]} />
        <Chart
          {...chart}
          label={`Runs per ${stepName(time)}`}
          series={[
            now("Failed", "bars", "var(--bad-fill)", (point) => point.errors),
            now("Others", "bars", "var(--accent-fill)", (point) => point.count - point.errors),
            ...earlier((point) => point.count),
          ]}
          unit="count"
          height={112}
        />
        <Chart
          {...chart}
          label="Duration"
          series={[
            now("p95", "line", ACCENT, (point) => point.p95_ms),
            now("Median", "line", "var(--series-1)", (point) => point.p50_ms),
            ...earlier((point) => point.p95_ms),
          ]}
          unit="duration"
          height={112}
        />
      </Panel>
      <Panel title="Cost against budget" aside={<Onward to={href("/cost", { q })}>Cost</Onward>}>
        <Totals stats={stats} show={["cost", "costPerRun", "tokens", "cached"]} />
        <Chart
          {...chart}
          label={`Spend per ${stepName(time)}`}
          series={[now("Spend", "bars", "var(--accent-fill)", cost), ...earlier(cost)]}
          unit="money"
          height={156}
        />
        <Budgets most={2} />
      </Panel>
      <Panel
        title="Quality"
        aside={
          <Onward to={href("/runs", { q: and(q, "score>=0"), sort: "score", order: "asc" })}>Lowest scores</Onward>
        }
      >
        <Totals stats={stats} show={["score", "findings"]} />
        {stats.mean_score == null ? (
          <Empty title="No run here has an overall score">
            Judge a run from its page, or send scores of your own through the API.
          </Empty>
        ) : (
          <Chart
            {...chart}
            label="Mean overall score"
            series={[
              now("Score", "line", ACCENT, (point) => point.mean_score),
              ...earlier((point) => point.mean_score),
            ]}
            unit="score"
            height={164}
          />
        )}
      </Panel>
      <Panel title="Alerts and anomalies" aside={<Onward to="/alerts">Alerts</Onward>}>
        <FindingCounts q={q} groups={stats.groups} />
        <OpenAlerts />
      </Panel>
    </div>
  );
}

function FindingCounts({ q, groups }: { q: string; groups: Schema["Group"][] }) {
  const kinds = groups.filter((group) => group.name != null).sort((a, b) => b.runs - a.runs);
  if (kinds.length === 0) return <p className="list-end">No findings in these runs</p>;
  return (
    <ul className="finding-counts" aria-label="Runs with each finding">
      {kinds.map(({ name, runs, previous }) => (
        <li key={name}>
          <Link className="row-link" href={runsHref(and(q, term("finding", name ?? "")))}>
            {findingName(name ?? "")}
          </Link>
          <Meter share={runs / (kinds[0]?.runs ?? 1)} color="var(--warn-fill)" />
          <span className="number">{count(runs)}</span>
          <span className="number">
            <Trend now={runs} before={previous?.runs} better="lower" format={count} />
          </span>
        </li>
      ))}
    </ul>
  );
}
