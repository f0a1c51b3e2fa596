import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Network } from "lucide-react";
import { useMemo } from "react";
import { useLocation } from "wouter";
import { api, body, type Schema } from "../../api/client";
import { statsQuery } from "../../api/queries";
import { AgentGraph, type GraphEdge } from "../../components/AgentGraph";
import { Choices } from "../../components/Controls";
import { FilterBar } from "../../components/FilterBar";
import { costColumns, GroupTable, type Group } from "../../components/GroupTable";
import { Page, Panel } from "../../components/Layout";
import { Async, Empty } from "../../components/States";
import { numberColumn, type Column } from "../../components/Table";
import { colorsFor } from "../../lib/colors";
import { and, term, terms } from "../../lib/filter";
import { compact, count, duration, money, percent, plural } from "../../lib/format";
import { LAST_WEEK, runsHref, useChoice, useFilter } from "../../lib/url";

const DIMENSIONS = ["agent", "tool", "model"] as const;
/** The failure rates at which a connection turns amber and red. */
const FAILING = { warn: 0.01, bad: 0.1 };

function columns(by: (typeof DIMENSIONS)[number], total: number): Column<Group>[] {
  const timing = [
    numberColumn<Group>("Runs", (group) => group.runs, count, 80),
    numberColumn<Group>(by === "agent" ? "Invocations" : "Calls", (group) => group.count, count, 104),
    numberColumn<Group>("Failed", (group) => group.error_rate, percent, 80),
    numberColumn<Group>("Median", (group) => group.p50_ms, duration),
    numberColumn<Group>("p95", (group) => group.p95_ms, duration),
  ];
  if (by === "tool") return [...timing, numberColumn("p99", (group) => group.p99_ms, duration)];
  return [...timing, numberColumn("Tokens", (group) => group.total_tokens, compact), ...costColumns(total)];
}

export default function AgentsPage() {
  const [q, setQ] = useFilter(LAST_WEEK);
  const [by, setBy] = useChoice("by", DIMENSIONS);
  const stats = useQuery({ ...statsQuery(q, by), placeholderData: undefined });
  return (
    <Page title="Agents" controls={<FilterBar q={q} onChange={setQ} />}>
      <MapPanel q={q} />
      <Panel
        title={`By ${by}`}
        aside={<Choices label="Group by" look="segments" choices={DIMENSIONS} value={by} onChange={setBy} />}
      >
        <Async query={stats}>
          {(data) => <GroupTable q={q} by={by} stats={data} columns={columns(by, data.cost_usd ?? 0)} />}
        </Async>
      </Panel>
    </Page>
  );
}

/** One workflow at a time, since several would only be drawn side by side. */
function MapPanel({ q }: { q: string }) {
  const groups = useQuery(statsQuery(q, "workflow"));
  const workflows = groups.data?.groups.toSorted((a, b) => b.runs - a.runs).flatMap(({ name }) => name ?? []) ?? [];
  const [workflow, setWorkflow] = useChoice("workflow", [workflows[0] ?? "", ...workflows.slice(1)]);
  const filter = workflow ? and(q, term("workflow", workflow)) : q;
  const map = useQuery({
    queryKey: ["map", terms(filter)],
    queryFn: () => body(api.GET("/api/map", { params: { query: { q: filter } } })),
    placeholderData: keepPreviousData,
    enabled: !groups.isPending,
  });
  const picker = workflows.length > 0 && (
    <select aria-label="Workflow" value={workflow} onChange={(event) => setWorkflow(event.target.value)}>
      {workflows.map((name) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
  return (
    <Panel title="Workflow map" aside={picker}>
      <Async query={map} height={260}>
        {(data) => <WorkflowMap q={filter} map={data} />}
      </Async>
    </Panel>
  );
}

function edgeFor({
  from,
  to,
  kind,
  count: hops,
  failure_rate: failing,
  mean_gap_ms: gap,
  cost_usd: cost,
}: Schema["MapEdge"]): GraphEdge {
  return {
    from,
    to,
    label: [`×${compact(hops)}`, gap != null && `${duration(gap)} gap`, failing > 0 && `${percent(failing)} fail`]
      .filter(Boolean)
      .join(" · "),
    title: `${plural(hops, kind)} from ${from} to ${to}\nMean gap ${duration(gap)}\n${percent(failing)} failed\nLed to ${money(cost)} of spend`,
    tone: failing >= FAILING.bad ? "bad" : failing >= FAILING.warn ? "warn" : "plain",
  };
}

function WorkflowMap({ q, map }: { q: string; map: Schema["WorkflowMap"] }) {
  const [, navigate] = useLocation();
  const { nodes, edges } = useMemo(() => {
    const agents = new Map(map.agents.map((agent) => [agent.name ?? "", agent]));
    const names = [...new Set([...agents.keys(), ...map.edges.flatMap((edge) => [edge.from, edge.to])])];
    const [colorOf, total] = [colorsFor(names), map.agents.reduce((sum, agent) => sum + (agent.cost_usd ?? 0), 0)];
    const nodes = names.map((name) => {
      const agent = agents.get(name);
      const detail = agent ? `p95 ${duration(agent.p95_ms)}` : "never started";
      return {
        name,
        detail,
        color: colorOf(name),
        cost: money(agent?.cost_usd),
        share: (agent?.cost_usd ?? 0) / (total || 1),
      };
    });
    return { nodes, edges: map.edges.map(edgeFor) };
  }, [map]);
  if (nodes.length === 0) return <Empty icon={Network} title="No agents in these runs" />;
  const open = (...agents: string[]) => navigate(runsHref(and(q, ...agents.map((name) => term("agent", name)))));
  return <AgentGraph nodes={nodes} edges={edges} onNode={open} onEdge={({ from, to }) => open(from, to)} />;
}
