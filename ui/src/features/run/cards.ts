/** Nests a run's model calls in the agent invocations that made them. */
import type { Schema, Span } from "../../api/client";
import type { Tree } from "./tree";

type Turn = Schema["Turn"];

export type Entry = { type: "turn"; turn: Turn } | Card;

export interface Card {
  type: "card";
  agent: Span;
  entries: Entry[];
}

/** Invocations nested deeper than this are shown at this depth. */
const DEEPEST = 5;

/** The invocations around a span, outermost first. */
function agentsAbove({ spans, positions, parents }: Tree, spanId: string): Span[] {
  const agents: Span[] = [];
  for (let index = positions.get(spanId) ?? -1; index >= 0; index = parents[index] ?? -1) {
    const span = spans[index];
    if (span?.kind === "agent") agents.push(span);
  }
  agents.reverse().splice(DEEPEST - 1, Math.max(0, agents.length - DEEPEST));
  return agents;
}

export function nestTurns(tree: Tree, turns: Turn[]): Entry[] {
  const top: Entry[] = [];
  for (const turn of turns) {
    let entries = top;
    for (const agent of agentsAbove(tree, turn.span_id)) {
      const last = entries.at(-1);
      const card: Card = last?.type === "card" && last.agent === agent ? last : { type: "card", agent, entries: [] };
      if (card !== last) entries.push(card);
      entries = card.entries;
    }
    entries.push({ type: "turn", turn });
  }
  return top;
}
