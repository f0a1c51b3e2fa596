/** Turns a run's spans, which come depth first, into the rows of the waterfall. It never recurses. */
import type { Span } from "../../api/client";

/** Spans are named by their position in the run. */
export interface Tree {
  spans: Span[];
  positions: Map<string, number>;
  /** -1 at the top. */
  parents: Int32Array;
  /** The position after each span's last descendant. */
  ends: Int32Array;
}

export type Row =
  | { type: "span"; index: number; level: number; expanded?: boolean }
  /** Siblings that go on repeating the `period` rows above. */
  | { type: "repeats"; index: number; level: number; members: number[]; period: number };

export interface Folding {
  /** Hide framework noise and collapse repeats. */
  tidy: boolean;
  collapsed: ReadonlySet<number>;
  /** A member of each repeat that the user has opened. */
  opened: ReadonlySet<number>;
  /** Spans that tidying leaves alone. */
  kept: readonly number[];
  /** Spans that must have a row, even below one that is collapsed. */
  revealed: readonly number[];
}

const LONGEST_PERIOD = 4;
const FEWEST_CYCLES = 4;
/** A step that takes this share of the run by itself is worth a row. */
const NOTABLE_SHARE = 0.1;

export function buildTree(spans: Span[]): Tree {
  const [parents, ends] = [new Int32Array(spans.length), new Int32Array(spans.length).fill(spans.length)];
  let open = -1;
  spans.forEach((span, index) => {
    for (; open >= 0 && (spans[open]?.depth ?? 0) >= span.depth; open = parents[open] ?? -1) ends[open] = index;
    parents[index] = open;
    open = index;
  });
  return { spans, positions: new Map(spans.map((span, index) => [span.span_id, index])), parents, ends };
}

export function findSpan({ spans, positions }: Tree, id: string | null | undefined): Span | undefined {
  return spans[positions.get(id ?? "") ?? -1];
}

export function isBelow({ ends }: Tree, index: number, ancestor: number): boolean {
  return ancestor < index && index < (ends[ancestor] ?? 0);
}

function ancestors({ parents }: Tree, indexes: Iterable<number>): Set<number> {
  const found = new Set<number>();
  for (const index of indexes) {
    for (let above = parents[index] ?? -1; above >= 0 && !found.has(above); above = parents[above] ?? -1)
      found.add(above);
  }
  return found;
}

export function spanLabel(span: Span): string {
  if (span.kind === "agent") return span.agent ?? span.name;
  if (span.kind === "tool") return span.tool ?? span.name;
  if (span.kind === "llm") return span.call?.model ?? span.name;
  return span.name;
}

/** Plumbing, and second descriptions of a call: spans that say nothing that their neighbours do not. */
function isNoise({ spans, positions, ends }: Tree, span: Span, index: number, wallMs: number): boolean {
  if (span.depth === 0 || span.retry_of || span.decision || span.warnings.length > 0 || span.call?.counted)
    return false;
  // An error that merely passes through is shown where it began.
  if (span.error != null && (ends[index] === index + 1 || spans[index + 1]?.error == null)) return false;
  if (span.kind === "llm") return span.error == null && positions.has(span.call?.counted_at?.span_id ?? "");
  return span.kind === "step" && span.self_ms <= wallMs * NOTABLE_SHARE;
}

/** The longest stretch from `start` that is one short cycle over and over. */
function repetition(signatures: (string | undefined)[], start: number): { period: number; length: number } | undefined {
  for (let period = 1; period <= LONGEST_PERIOD; period++) {
    let end = start + period;
    while (signatures[end] !== undefined && signatures[end] === signatures[end - period]) end++;
    const cycles = Math.floor((end - start) / period);
    if (cycles >= FEWEST_CYCLES) return { period, length: cycles * period };
  }
  return undefined;
}

export function flatten(
  tree: Tree,
  wallMs: number,
  { tidy, collapsed, opened, kept, revealed }: Folding,
): { rows: Row[]; hidden: number } {
  const { spans, parents } = tree;
  const wanted = new Set([...kept, ...revealed]);
  const [onTheWay, forcedOpen] = [ancestors(tree, wanted), ancestors(tree, revealed)];

  const foldsNoise = tidy && spans.some((span) => span.kind !== "step");
  const children = new Map<number, number[]>();
  const shownAs = new Int32Array(spans.length);
  let hidden = 0;
  spans.forEach((span, index) => {
    const parent = shownAs[parents[index] ?? -1] ?? -1;
    const hides = foldsNoise && !wanted.has(index) && isNoise(tree, span, index, wallMs);
    shownAs[index] = hides ? parent : index;
    if (hides) hidden++;
    else if (!children.get(parent)?.push(index)) children.set(parent, [index]);
  });

  const signature = (index: number) => {
    const span = spans[index];
    const standsAlone = !span || span.kind === "agent" || wanted.has(index) || onTheWay.has(index);
    return standsAlone
      ? undefined
      : `${span.kind} ${Number(span.error != null)} ${span.agent ?? ""} ${spanLabel(span)}`;
  };
  const rowsBelow = (parent: number, level: number): Row[] => {
    const siblings = children.get(parent) ?? [];
    const signatures = tidy ? siblings.map(signature) : [];
    const rows: Row[] = [];
    const show = (index: number) => {
      rows.push({
        type: "span",
        index,
        level,
        expanded: children.has(index) ? !collapsed.has(index) || forcedOpen.has(index) : undefined,
      });
    };
    for (let position = 0; position < siblings.length;) {
      const { period, length } = repetition(signatures, position) ?? { period: 1, length: 1 };
      const members = siblings.slice(position + period, position + length);
      siblings.slice(position, position + period).forEach(show);
      if (members[0] === undefined || members.some((member) => opened.has(member))) members.forEach(show);
      else rows.push({ type: "repeats", index: members[0], level, members, period });
      position += length;
    }
    return rows;
  };

  const rows: Row[] = [];
  const pending = rowsBelow(-1, 0).reverse();
  for (let row = pending.pop(); row; row = pending.pop()) {
    rows.push(row);
    if (row.type === "span" && row.expanded)
      for (const child of rowsBelow(row.index, row.level + 1).reverse()) pending.push(child);
  }
  return { rows, hidden };
}
