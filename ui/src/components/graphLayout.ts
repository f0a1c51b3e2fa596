import { Graph, layout } from "@dagrejs/dagre";

export interface Point {
  x: number;
  y: number;
}

export const NODE = { width: 168, height: 62 };
const LABEL = { height: 20, characterWidth: 5.8, padding: 14 };

export const labelWidth = (text: string) => text.length * LABEL.characterWidth + LABEL.padding;

/** Places nodes from left to right. Positions are centres, in the order of the input. */
export function layOut(nodes: string[], edges: { from: string; to: string; label: string }[]) {
  const graph = new Graph({ multigraph: true });
  const size = {
    rankdir: "LR" as const,
    nodesep: 26,
    ranksep: 56,
    edgesep: 18,
    marginx: 24,
    marginy: 24,
    width: 0,
    height: 0,
  };
  graph.setGraph(size);
  // Names are users' text, and dagre keeps its nodes in plain objects.
  const ids = new Map(nodes.map((name, position) => [name, `n${position}`]));
  const boxes = [...ids.values()].map((id) => {
    const box = { ...NODE, x: 0, y: 0 };
    graph.setNode(id, box);
    return box;
  });
  const routes = edges.map(({ from, to, label }, position) => {
    const route = {
      width: labelWidth(label),
      height: LABEL.height,
      labelpos: "c" as const,
      x: 0,
      y: 0,
      points: [] as Point[],
    };
    graph.setEdge(ids.get(from) ?? "", ids.get(to) ?? "", route, `e${position}`);
    return route;
  });
  layout(graph);
  return { width: size.width, height: size.height, boxes, routes };
}

/** An SVG path that rounds each corner of a route. */
export function smoothPath(points: Point[]): string {
  const steps = points.map((point, position) => {
    const next = points[position + 1];
    if (position === 0) return `M${point.x},${point.y}`;
    if (!next) return `L${point.x},${point.y}`;
    return `Q${point.x},${point.y} ${(point.x + next.x) / 2},${(point.y + next.y) / 2}`;
  });
  return steps.join("");
}
