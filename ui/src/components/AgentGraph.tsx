/** Agents and the work that passes between them, for one run or for many. */
import { useMemo } from "react";
import { count } from "../lib/format";
import { Meter, Named, type Tone } from "./Badges";
import { labelWidth, layOut, NODE, smoothPath } from "./graphLayout";
import { Notice } from "./States";

export interface GraphNode {
  name: string;
  color: string;
  cost: string;
  /** Its part of the whole cost. */
  share: number;
  detail: string;
  failed?: boolean;
}

export interface GraphEdge {
  from: string;
  to: string;
  label: string;
  title: string;
  tone: Tone;
}

interface GraphProps<Edge> {
  nodes: GraphNode[];
  edges: Edge[];
  selected?: string | null;
  onNode: (name: string) => void;
  onEdge: (edge: Edge) => void;
}

/** Beyond these, layout takes seconds and the picture says nothing. */
const MOST = { nodes: 60, edges: 150 };
const TONES: Tone[] = ["plain", "warn", "bad"];

export function AgentGraph<Edge extends GraphEdge>({ nodes, edges, selected, onNode, onEdge }: GraphProps<Edge>) {
  const { shownNodes, shownEdges, placed } = useMemo(() => {
    const names = new Set(
      nodes
        .toSorted((a, b) => b.share - a.share)
        .slice(0, MOST.nodes)
        .map((node) => node.name),
    );
    const shownNodes = nodes.filter((node) => names.has(node.name));
    const shownEdges = edges.filter((edge) => names.has(edge.from) && names.has(edge.to)).slice(0, MOST.edges);
    return {
      shownNodes,
      shownEdges,
      placed: layOut(
        shownNodes.map((node) => node.name),
        shownEdges,
      ),
    };
  }, [nodes, edges]);
  const { width, height, boxes, routes } = placed;
  return (
    <>
      {(shownNodes.length < nodes.length || shownEdges.length < edges.length) && (
        <Notice>
          Showing the {shownNodes.length} dearest of {count(nodes.length)} agents, and {shownEdges.length} of{" "}
          {count(edges.length)} connections.
        </Notice>
      )}
      <div className="graph">
        <svg
          viewBox={`0 0 ${width} ${height}`}
          style={{ maxWidth: width, minWidth: width * 0.7 }}
          role="group"
          aria-label="Agent graph"
        >
          {TONES.map((tone) => (
            <marker
              key={tone}
              id={`arrow-${tone}`}
              data-tone={tone}
              viewBox="0 0 8 8"
              refX="8"
              refY="4"
              markerWidth="6"
              markerHeight="6"
              orient="auto"
            >
              <path d="M0,0L8,4L0,8z" />
            </marker>
          ))}
          {shownEdges.map((edge, position) => (
            <path
              key={position}
              className="edge"
              data-tone={edge.tone}
              d={smoothPath(routes[position]?.points ?? [])}
              markerEnd={`url(#arrow-${edge.tone})`}
            />
          ))}
          {shownEdges.map((edge, position) => {
            const [{ x, y } = { x: 0, y: 0 }, size] = [routes[position], labelWidth(edge.label)];
            return (
              <foreignObject key={position} x={x - size / 2} y={y - 10} width={size} height={20}>
                <button className="edge-label" data-tone={edge.tone} title={edge.title} onClick={() => onEdge(edge)}>
                  {edge.label}
                </button>
              </foreignObject>
            );
          })}
          {shownNodes.map((node, position) => {
            const { x, y } = boxes[position] ?? { x: 0, y: 0 };
            return (
              <foreignObject key={node.name} x={x - NODE.width / 2} y={y - NODE.height / 2} {...NODE}>
                <button
                  className="node"
                  title={node.name}
                  data-failed={node.failed}
                  aria-current={node.name === selected}
                  onClick={() => onNode(node.name)}
                >
                  <Named color={node.color}>{node.name}</Named>
                  <span className="row spread">
                    <span>{node.cost}</span>
                    <span className="muted clip">{node.detail}</span>
                  </span>
                  <Meter share={node.share} color={node.color} />
                </button>
              </foreignObject>
            );
          })}
        </svg>
      </div>
    </>
  );
}
