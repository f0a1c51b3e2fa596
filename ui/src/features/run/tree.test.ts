import { expect, test } from "vitest";
import type { Schema, Span } from "../../api/client";
import { nestTurns, type Entry } from "./cards";
import { buildTree, flatten, type Folding } from "./tree";

const WALL_MS = 1000;

function span(index: number, depth: number, kind: string, name: string): Span {
  const error = name.endsWith("!") ? "failed" : null;
  return {
    span_id: String(index),
    depth,
    kind: kind as Span["kind"],
    name,
    error,
    start_ms: 0,
    self_ms: 1,
    critical: false,
    warnings: [],
  };
}

/** Each line is dots for the depth, a kind and a name. A name that ends in `!` failed. */
function draw(drawing: string) {
  return buildTree(
    drawing.split(",").map((line, index) => {
      const [, dots = "", kind = "", name = ""] = /(\.*)(\w+) (\S+)/.exec(line) ?? [];
      return span(index, dots.length, kind, name);
    }),
  );
}

const folding = (changes: Partial<Folding>): Folding => ({
  tidy: true,
  collapsed: new Set(),
  opened: new Set(),
  kept: [],
  revealed: [],
  ...changes,
});

function rowsOf(drawing: string, changes: Partial<Folding> = {}): string {
  const tree = draw(drawing);
  const { rows } = flatten(tree, WALL_MS, folding(changes));
  return rows
    .map(
      (row) =>
        ".".repeat(row.level) + (row.type === "span" ? (tree.spans[row.index]?.name ?? "") : `+${row.members.length}`),
    )
    .join(" ");
}

test("plumbing is folded away, and its children move up", () => {
  expect(rowsOf("agent a, .step chain, ..llm m, ..step parser")).toBe("a .m");
  expect(rowsOf("agent a, .step chain, ..llm m", { tidy: false })).toBe("a .chain ..m");
  expect(rowsOf("step request, .step query")).toBe("request .query");
});

test("an error is shown where it began", () => {
  expect(rowsOf("agent a, .step chain!, ..step parser!")).toBe("a .parser!");
});

test("a cycle is shown once, until it is opened or holds a wanted span", () => {
  const loop = `agent a${", .llm m, .tool t".repeat(4)}, .tool done`;
  expect(rowsOf(loop)).toBe("a .m .t .+6 .done");
  expect(rowsOf(loop, { opened: new Set([3]) })).toBe("a .m .t .m .t .m .t .m .t .done");
  expect(rowsOf(`agent a${", .tool t".repeat(9)}`, { kept: [5] })).toBe("a .t .+3 .t .t .+3");
});

test("a collapsed span opens only for the selection", () => {
  const [drawing, collapsed] = ["agent a, .agent b, ..step s, .tool t", new Set([1])];
  expect(rowsOf(drawing, { collapsed, kept: [2] })).toBe("a .b .t");
  expect(rowsOf(drawing, { collapsed, revealed: [2] })).toBe("a .b ..s .t");
});

test("in any tree, every span has a row when it is selected", () => {
  let seed = 7;
  const random = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
  for (let round = 0; round < 30; round++) {
    let depth = -1;
    const spans = Array.from({ length: 80 }, (_, index) => {
      depth = random(3) ? Math.max(depth, 0) : random(depth + 2);
      return span(index, depth, ["step", "tool", "tool"][random(3)] ?? "", "same");
    });
    const [tree, collapsed] = [buildTree(spans), new Set([random(80), random(80), 0])];
    for (const index of spans.keys()) {
      expect(flatten(tree, WALL_MS, folding({ collapsed, revealed: [index] })).rows).toContainEqual(
        expect.objectContaining({ type: "span", index }),
      );
    }
  }
});

test("a chain of 100,000 spans is laid out in order", () => {
  const tree = buildTree(Array.from({ length: 100_000 }, (_, index) => span(index, index, "agent", "a")));
  const { rows } = flatten(tree, WALL_MS, folding({ revealed: [99_999] }));
  expect(rows.filter((row, position) => row.index === position)).toHaveLength(100_000);
});

test("a transcript has a card for each invocation, inside the one that called it", () => {
  const tree = draw("agent lead, .llm m, .tool ask, ..agent helper, ...llm m, .llm m, llm m");
  const turns = ["1", "4", "5", "6"].map((span_id) => ({ span_id }) as Schema["Turn"]);
  const outline = (entries: Entry[]): string =>
    entries
      .map((entry) => (entry.type === "turn" ? entry.turn.span_id : `${entry.agent.name}(${outline(entry.entries)})`))
      .join(" ");
  expect(outline(nestTurns(tree, turns))).toBe("lead(1 helper(4) 5) 6");
});
