/** Text from a trace: indented if it is JSON, otherwise as Markdown or as it is. */
import { useMemo, useState } from "react";
import { count } from "../lib/format";
import { indentJson } from "../lib/json";
import { split } from "../lib/split";

const PlainText = ({ text }: { text: string }) => <div className="plain-text">{text}</div>;
const Markdown = split(() => import("./Markdown"), PlainText);

const PREVIEW_CHARACTERS = 1500;
/** Longer text is shown unstyled, which takes no time. */
const MAX_STYLED_CHARACTERS = 20_000;
/** Markdown is rendered by recursion, so absurd nesting is shown as it is. */
const DEEP_NESTING = /^[ \t>*+\-\d.)]{200}|[*_[]{100}/m;
const JSON_LINE = /^( *)("(?:\\.|[^"\\])*":)?(.*)$/s;
const DEEPEST_INDENT = 24;

/** Each line is a block of its own, so that a long value wraps under its key. */
function Json({ text }: { text: string }) {
  if (text.length > MAX_STYLED_CHARACTERS) return <pre className="code">{text}</pre>;
  return (
    <div className="code">
      {text.split("\n").map((line, position) => {
        const [, indent = "", key, rest] = JSON_LINE.exec(line) ?? [];
        return (
          <div
            key={position}
            className="json-line"
            style={{ paddingLeft: `${Math.min(indent.length, DEEPEST_INDENT) + 2}ch` }}
          >
            {key && <span className="muted">{key}</span>}
            {rest}
          </div>
        );
      })}
    </div>
  );
}

export function Body({ text, markdown }: { text: string; markdown?: boolean }) {
  const [isWhole, setIsWhole] = useState(false);
  const json = useMemo(() => indentJson(text), [text]);
  const whole = json ?? text;
  const isLong = whole.length > PREVIEW_CHARACTERS * 1.3;
  // An inline image is one long word, which must not be cut in the middle.
  const isCut =
    isLong && !isWhole && !(markdown && whole.length < MAX_STYLED_CHARACTERS && whole.includes("](data:image/"));
  const shown = isCut ? `${whole.slice(0, PREVIEW_CHARACTERS)}…` : whole;
  const isStyled = markdown && shown.length < MAX_STYLED_CHARACTERS && !DEEP_NESTING.test(shown);
  return (
    <div className="body">
      {json ? <Json text={shown} /> : isStyled ? <Markdown text={shown} /> : <PlainText text={shown} />}
      {(isCut || isWhole) && (
        <button type="button" className="link" onClick={() => setIsWhole(!isWhole)}>
          {isWhole ? "Show less" : `Show all ${count(text.length)} characters`}
        </button>
      )}
    </div>
  );
}
