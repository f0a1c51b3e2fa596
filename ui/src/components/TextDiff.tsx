import { diffLines, diffWords } from "diff";
import { useMemo, type ReactNode } from "react";
import { indentJson } from "../lib/json";

const TIME_LIMIT_MS = 200;
const CONTEXT_CHARACTERS = 240;
/** Texts that share less than this are unrelated, and marking their common words would only hide both. */
const LEAST_IN_COMMON = 0.4;

interface TextDiffProps {
  before: string;
  after: string;
  /** Shown in place of two unrelated texts. */
  ifUnrelated?: ReactNode;
}

function abridge(text: string): string {
  return text.length < CONTEXT_CHARACTERS * 3
    ? text
    : `${text.slice(0, CONTEXT_CHARACTERS)}\n⋯\n${text.slice(-CONTEXT_CHARACTERS)}`;
}

/** What changed: by line for JSON, by word for prose. Long unchanged stretches are abridged. */
export function TextDiff({ before, after, ifUnrelated }: TextDiffProps) {
  const { changes, isJson } = useMemo(() => {
    const [a, b, options] = [indentJson(before), indentJson(after), { timeout: TIME_LIMIT_MS }];
    if (a && b) return { changes: diffLines(a, b, options), isJson: true };
    return { changes: diffWords(before, after, options) ?? diffLines(before, after, options), isJson: false };
  }, [before, after]);
  const common =
    changes?.reduce((sum, { added, removed, value }) => sum + (added || removed ? 0 : value.length), 0) ?? 0;
  if (!changes || common < LEAST_IN_COMMON * Math.min(before.length, after.length)) {
    return (
      ifUnrelated ?? (
        <div className="text-diff plain-text">
          <del>{before}</del>
          {"\n"}
          <ins>{after}</ins>
        </div>
      )
    );
  }
  return (
    <div className={isJson ? "text-diff code" : "text-diff plain-text"}>
      {changes.map(({ added, removed, value }, position) =>
        added ? <ins key={position}>{value}</ins> : removed ? <del key={position}>{value}</del> : abridge(value),
      )}
    </div>
  );
}
