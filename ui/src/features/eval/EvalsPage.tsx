import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { api, body, type Schema } from "../../api/client";
import { Meter } from "../../components/Badges";
import { Facts, Page, Panel } from "../../components/Layout";
import { Async, Notice } from "../../components/States";
import { count, money, percent, plural, score, shortId } from "../../lib/format";
import { href } from "../../lib/url";
import { Datasets } from "./Datasets";
import { evaluationQuery } from "./queries";

export default function EvalsPage() {
  const status = useQuery(evaluationQuery);
  const agreement = useQuery({ queryKey: ["agreement"], queryFn: () => body(api.GET("/api/evaluation/agreement")) });
  return (
    <Page title="Evals">
      <div className="with-sidebar">
        <Datasets />
        <div className="stack loose">
          <Panel title="Judge">
            <Async query={status}>{(data) => <JudgeStatus status={data} />}</Async>
          </Panel>
          <Panel title="Agreement with people">
            <Async query={agreement} height={60}>
              {({ agreements }) =>
                agreements.length === 0 ? (
                  <p className="hint">
                    Give a thumb to runs that the judge has scored, and see here how often the two agree.
                  </p>
                ) : (
                  <ul className="entries">
                    {agreements.map((pair, position) => (
                      <Agreement key={position} pair={pair} />
                    ))}
                  </ul>
                )
              }
            </Async>
          </Panel>
        </div>
      </div>
    </Page>
  );
}

function JudgeStatus({ status }: { status: Schema["EvaluationStatus"] }) {
  const spends = status.spend.flatMap(({ queued, requested }) => [queued, requested]);
  const total = (pick: (spend: Schema["Spend"]) => number) => spends.reduce((sum, spend) => sum + pick(spend), 0);
  const unpriced = total((spend) => spend.unpriced_calls);
  return (
    <div className="panel-body stack">
      {status.capped && <Notice tone="warn">The queue has spent today's allowance, and waits for midnight UTC.</Notice>}
      <Facts
        rows={[
          ["Model", status.judge ?? "Chosen at each request"],
          ["Online judging", status.online_rules ? plural(status.online_rules, "rule") : "Off"],
          ["In the queue", plural(status.queued, "run")],
          ["Daily cap", money(status.daily_usd)],
          [
            "Spent",
            `${money(total((spend) => spend.cost_usd ?? 0))} on ${plural(
              total((spend) => spend.llm_calls),
              "call",
            )}${unpriced ? `, ${count(unpriced)} unpriced` : ""}`,
          ],
        ]}
      />
      <small>Spend is of the last 30 days with any, and is no part of any run's cost.</small>
    </div>
  );
}

function Agreement({ pair }: { pair: Schema["JudgeAgreement"] }) {
  const pairs = pair.both_good + pair.both_bad + pair.only_judge_good + pair.only_person_good;
  return (
    <li className="stack compact">
      <div className="row spread">
        <span>
          {pair.person_score} and {pair.judge_score}
        </span>
        <b>{percent(pair.rate)}</b>
      </div>
      <Meter share={pair.rate} />
      <div className="meta">
        <span>{plural(pairs, "pair")}</span>
        {pair.kappa != null && <span>Cohen's κ {score(pair.kappa)}</span>}
        <span>
          judge kinder in {pair.only_judge_good}, harsher in {pair.only_person_good}
        </span>
        {pair.disagreements.map((id) => (
          <Link key={id} className="link" href={href(`/runs/${id}`, { view: "scores" })}>
            {shortId(id)}
          </Link>
        ))}
      </div>
    </li>
  );
}
