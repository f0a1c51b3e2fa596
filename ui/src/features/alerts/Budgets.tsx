import { useQuery } from "@tanstack/react-query";
import { api, body, type Schema } from "../../api/client";
import { Badge, Cost, type Tone } from "../../components/Badges";
import { Async } from "../../components/States";
import { money, words } from "../../lib/format";

const TONES: Record<Schema["BudgetLevel"], Tone> = { ok: "accent", warning: "warn", exceeded: "bad" };

const used = (budget: Schema["BudgetStatus"]) => budget.spent_usd / budget.limit_usd;

/** The budgets nearest their limits first. */
export function Budgets({ most }: { most?: number }) {
  const query = useQuery({
    queryKey: ["budgets"],
    queryFn: () => body(api.GET("/api/budgets")),
    refetchInterval: 30_000,
  });
  return (
    <Async query={query} height={60}>
      {({ budgets, time_zone }) =>
        budgets.length === 0 ? (
          <p className="hint">
            No spending budget is set. Add a daily or monthly one under <code>[[alerts.budgets]]</code> in{" "}
            <code>hopscope.toml</code>.
          </p>
        ) : (
          <ul className="entries" title={`Days and months begin in ${time_zone}`}>
            {budgets
              .toSorted((a, b) => used(b) - used(a))
              .slice(0, most)
              .map((budget) => (
                <Budget key={`${budget.name} ${budget.subject ?? ""}`} budget={budget} />
              ))}
          </ul>
        )
      }
    </Async>
  );
}

function Budget({ budget }: { budget: Schema["BudgetStatus"] }) {
  const width = (usd: number) => `${Math.min(1, usd / budget.limit_usd) * 100}%`;
  return (
    <li className="budget">
      <div className="row">
        <b className="clip">{budget.name}</b>
        {budget.subject && (
          <small className="clip">
            {budget.scope} {budget.subject}
          </small>
        )}
        {budget.level !== "ok" && <Badge tone={TONES[budget.level]}>{words(budget.level)}</Badge>}
        <span className="meta grow end">
          <span>
            <b>
              <Cost of={{ cost_usd: budget.spent_usd, unpriced_calls: budget.unpriced_calls }} />
            </b>{" "}
            of {money(budget.limit_usd)} {budget.period === "day" ? "today" : "this month"}
          </span>
          <span className={budget.projected_usd > budget.limit_usd ? "warn" : undefined}>
            heading for {money(budget.projected_usd)}
          </span>
        </span>
      </div>
      <div className="budget-bar" data-tone={TONES[budget.level]}>
        <i style={{ width: width(budget.projected_usd), opacity: 0.3 }} />
        <i style={{ width: width(budget.spent_usd) }} />
        <span style={{ left: `${budget.warn_at * 100}%` }} />
      </div>
    </li>
  );
}
