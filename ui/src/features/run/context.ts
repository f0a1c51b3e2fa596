import type { Run } from "../../api/client";
import type { ColorOf } from "../../lib/colors";
import type { Tree } from "./tree";

/** What the views of a run share, the selection above all. */
export interface RunContext {
  run: Run;
  tree: Tree;
  colorOf: ColorOf;
  selected: string | null;
  select: (spanId: string | null) => void;
}

/** In a tree of linked runs, a span's bodies are in its own trace. */
export function traceOf({ run, tree }: RunContext, spanId: string): string {
  return tree.spans[tree.positions.get(spanId) ?? -1]?.trace_id ?? run.trace_id;
}
