import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { seriesQuery, statsQuery } from "../../api/queries";
import { Chart, figure, stepName, type ChartSeries } from "../../components/Chart";
import { valuesOf } from "../../components/completions";
import { Choices } from "../../components/Controls";
import { FilterBar } from "../../components/FilterBar";
import { costColumns, groupName, GroupTable, type Group } from "../../components/GroupTable";
import { Page, Panel } from "../../components/Layout";
import { Async, Notice } from "../../components/States";
import { numberColumn } from "../../components/Table";
import { Totals } from "../../components/Totals";
import { colorsFor, NEUTRAL, type ColorOf } from "../../lib/colors";
import { compact, count, money, percent, plural } from "../../lib/format";
import { LAST_WEEK, useFilter, useParams } from "../../lib/url";
import { Budgets } from "../alerts/Budgets";

const DIMENSIONS = ["agent", "model", "workflow", "user", "thread"];
const CHARTED_GROUPS = 6;

const COLUMNS = [
  numberColumn<Group>("Runs", (group) => group.runs, count, 80),
  numberColumn<Group>("Model calls", (group) => group.llm_calls, count, 108),
  numberColumn<Group>("Input", (group) => group.usage.input_tokens, compact, 88),
  numberColumn<Group>("Output", (group) => group.usage.output_tokens, compact, 88),
  numberColumn<Group>("Cached", (group) => group.cache_hit_rate, percent, 88),
  numberColumn<Group>(
    "Per run",
    (group) => (group.cost_usd == null || group.runs === 0 ? null : group.cost_usd / group.runs),
    money,
  ),
];

export default function CostPage() {
  const [q, setQ] = useFilter(LAST_WEEK);
  const [params, update] = useParams();
  const by = params.get("by") ?? "agent";
  const setBy = (dimension: string) => update({ by: dimension || null }, { replace: true });
  const stats = useQuery(statsQuery(q, by));
  const attributes = useQuery({ queryKey: ["attribute keys"], queryFn: () => valuesOf("attr") }).data ?? [];
  const colorOf = colorsFor(stats.data?.groups.slice(0, CHARTED_GROUPS).map((group) => group.name) ?? []);
  const picker = (
    <div className="row">
      <Choices label="Group by" look="segments" choices={DIMENSIONS} value={by} onChange={setBy} />
      {attributes.length > 0 && (
        <select
          aria-label="Group by an attribute"
          value={by.startsWith("attr.") ? by : ""}
          onChange={(event) => setBy(event.target.value)}
        >
          <option value="">Attribute</option>
          {attributes.map((key) => (
            <option key={key} value={`attr.${key}`}>
              {key}
            </option>
          ))}
        </select>
      )}
    </div>
  );
  return (
    <Page title="Cost" controls={<FilterBar q={q} onChange={setQ} />}>
      {!stats.isLoadingError && (
        <div className="panel">
          <Async query={stats} height={70}>
            {(data) => <Totals stats={data} show={["cost", "costPerRun", "runs", "calls", "tokens", "cached"]} />}
          </Async>
        </div>
      )}
      {!!stats.data?.unpriced_calls && (
        <Notice tone="warn">
          These totals leave out {plural(stats.data.unpriced_calls, "call")} with no price or no token count.{" "}
          <Link className="link" href="/health">
            See why
          </Link>
        </Notice>
      )}
      <Panel title={`Spend by ${by}`} aside={picker}>
        <Async query={stats} height={480}>
          {(data) => (
            <>
              {data.groups.length > 0 && <SpendChart q={q} by={by} colorOf={colorOf} />}
              <GroupTable
                q={q}
                by={by}
                stats={data}
                colorOf={colorOf}
                columns={[...COLUMNS, ...costColumns(data.cost_usd ?? 0)]}
              />
            </>
          )}
        </Async>
      </Panel>
      <Panel title="Budgets">
        <Budgets />
      </Panel>
    </Page>
  );
}

function SpendChart({ q, by, colorOf }: { q: string; by: string; colorOf: ColorOf }) {
  const grouped = useQuery(seriesQuery(q, by, CHARTED_GROUPS));
  const whole = useQuery(seriesQuery(q)).data;
  return (
    <Async query={grouped} height={260}>
      {(time) => {
        const series = time.series.map((group): ChartSeries => ({
          name: groupName(group.name, by),
          color: colorOf(group.name),
          shape: "bars",
          values: figure(group, (point) => point.cost_usd),
        }));
        const totals = whole?.steps[0] === time.steps[0] ? figure(whole?.series[0], (point) => point.cost_usd) : [];
        // Money comes in billionths of a dollar, so anything less is left over from rounding.
        const rest = totals
          .map((total, step) => series.reduce((left, { values }) => left - (values[step] ?? 0), total ?? 0))
          .map((left) => (left > 1e-9 ? left : null));
        if (rest.some(Boolean)) series.push({ name: "Others", color: NEUTRAL, shape: "bars", values: rest });
        return <Chart label={`Per ${stepName(time)}`} q={q} time={time} series={series} unit="money" height={220} />;
      }}
    </Async>
  );
}
