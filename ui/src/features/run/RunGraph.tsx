import { Network } from "lucide-react";
import { useMemo } from "react";
import type { Hop } from "../../api/client";
import { AgentGraph, type GraphEdge, type GraphNode } from "../../components/AgentGraph";
import { OUTCOME_TONES } from "../../components/Badges";
import { Empty } from "../../components/States";
import { duration, money, plural } from "../../lib/format";
import type { RunContext } from "./context";
import { findSpan } from "./tree";

const SEVERITY: Hop["outcome"][] = ["ok", "repaired", "unanswered", "invalid", "failed"];

/** One edge for all the hops between two agents, standing for the worst of them. */
function edgeFor(hops: Hop[]): GraphEdge & { hop: Hop } {
  const rank = (hop: Hop) => SEVERITY.indexOf(hop.outcome);
  const hop = hops.reduce((worst, other) =>
    (rank(other) - rank(worst) || (other.gap_ms ?? 0) - (worst.gap_ms ?? 0)) > 0 ? other : worst,
  );
  const parts = [
    hops.length > 1 && `×${hops.length}`,
    hop.gap_ms != null && `${duration(hop.gap_ms)} gap`,
    hop.outcome !== "ok" && hop.outcome,
  ];
  return {
    hop,
    from: hop.from,
    to: hop.to,
    label: parts.filter(Boolean).join(" · ") || hop.kind,
    title: `${plural(hops.length, hop.kind)} from ${hop.from} to ${hop.to}`,
    tone: OUTCOME_TONES[hop.outcome],
  };
}

export default function RunGraph({ run, tree, colorOf, selected, select }: RunContext) {
  const { nodes, edges } = useMemo(() => {
    const agents = new Map(run.agents.map((agent) => [agent.name, agent]));
    const names = new Set([...agents.keys(), ...run.hops.flatMap((hop) => [hop.from, hop.to])]);
    const nodes = [...names].map((name): GraphNode => {
      const agent = agents.get(name);
      const detail = agent
        ? `${plural(agent.llm_calls, "call")} · ${duration(agent.own_duration_ms)}`
        : "not in this run";
      return {
        name,
        detail,
        color: colorOf(name),
        cost: money(agent?.cost_usd),
        share: (agent?.cost_usd ?? 0) / (run.cost_usd || 1),
        failed: !!agent?.errors,
      };
    });
    return {
      nodes,
      edges: [...Map.groupBy(run.hops, (hop) => JSON.stringify([hop.from, hop.to])).values()].map(edgeFor),
    };
  }, [run, colorOf]);
  if (nodes.length === 0)
    return (
      <Empty icon={Network} title="No agents in this run">
        None of its spans is marked as an agent.
      </Empty>
    );
  return (
    <AgentGraph
      nodes={nodes}
      edges={edges}
      selected={findSpan(tree, selected)?.agent}
      onNode={(name) => select(run.spans.find((span) => span.agent === name)?.span_id ?? null)}
      onEdge={({ hop }) => select(hop.via_span ?? (hop.to_trace ? null : hop.to_span) ?? hop.from_span ?? null)}
    />
  );
}
