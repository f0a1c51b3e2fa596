import { useQuery } from "@tanstack/react-query";
import { ArrowLeftRight, GitCompare } from "lucide-react";
import { api, body, type Schema } from "../../api/client";
import { IconButton } from "../../components/Controls";
import { Page, Panel } from "../../components/Layout";
import { Async, Empty } from "../../components/States";
import { Table, type Column } from "../../components/Table";
import { compact, count, duration, money, score } from "../../lib/format";
import { useParams } from "../../lib/url";
import { Change, Compared, type Format } from "./Compared";
import { RunPicker } from "./RunPicker";
import { Steps } from "./Steps";

export default function DiffPage() {
  const [params, update] = useParams();
  const [a, b] = [params.get("a"), params.get("b")];
  return (
    <Page title="Diff">
      <div className="diff-sides">
        <RunPicker side="A" id={a} other={b} onPick={(id) => update({ a: id })} />
        <IconButton icon={ArrowLeftRight} label="Swap the runs" onClick={() => update({ a: b, b: a })} />
        <RunPicker side="B" id={b} other={a} onPick={(id) => update({ b: id })} />
      </div>
      {a && b ? (
        <Comparison key={a + b} a={a} b={b} />
      ) : (
        <Empty icon={GitCompare} title="Choose two runs">
          They are aligned step by step, to show where B first departs from A.
        </Empty>
      )}
    </Page>
  );
}

function agentColumn(title: string, key: keyof Schema["Change"], format: Format): Column<Schema["AgentDiff"]> {
  return {
    title,
    value: ({ change }) => change[key],
    cell: ({ a, b, change }) => (
      <span className="row">
        <span>
          <span className="muted">{format(a?.[key])} →</span> {format(b?.[key])}
        </span>
        <Change by={change[key]} format={format} />
      </span>
    ),
  };
}

const AGENT_COLUMNS: Column<Schema["AgentDiff"]>[] = [
  {
    title: "Agent",
    cell: ({ name, a, b }) => (
      <>
        <b>{name}</b>
        {!(a && b) && <span className="muted"> only in {a ? "A" : "B"}</span>}
      </>
    ),
  },
  agentColumn("Model calls", "llm_calls", count),
  agentColumn("Tokens", "tokens", compact),
  agentColumn("Cost", "cost_usd", money),
  agentColumn("Own time", "duration_ms", duration),
];

function Comparison({ a, b }: { a: string; b: string }) {
  const query = useQuery({
    queryKey: ["diff", a, b],
    queryFn: () => body(api.GET("/api/diff", { params: { query: { a, b } } })),
  });
  return (
    <Async query={query} height={400}>
      {(diff) => (
        <>
          <div className="panel stats">
            <Compared label="Cost" before={diff.a.cost_usd} after={diff.b.cost_usd} format={money} />
            <Compared label="Duration" before={diff.a.duration_ms} after={diff.b.duration_ms} format={duration} />
            <Compared label="Tokens" before={diff.a.total_tokens} after={diff.b.total_tokens} format={compact} />
            <Compared label="Model calls" before={diff.a.llm_calls} after={diff.b.llm_calls} format={count} />
            {(diff.a.score ?? diff.b.score) != null && (
              <Compared label="Score" before={diff.a.score} after={diff.b.score} format={score} higherIsBetter />
            )}
          </div>
          {diff.agents.length > 0 && (
            <Panel title="Agents">
              <Table label="Agents" columns={AGENT_COLUMNS} rows={diff.agents} />
            </Panel>
          )}
          <Steps diff={diff} />
        </>
      )}
    </Async>
  );
}
