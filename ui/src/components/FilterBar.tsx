import { useQuery } from "@tanstack/react-query";
import { Search, X } from "lucide-react";
import { useId, useRef, useState, type KeyboardEvent } from "react";
import { flushSync } from "react-dom";
import { and, termAt, timePart, withoutTime } from "../lib/filter";
import { useHotkeys } from "../lib/hotkeys";
import { completions, type Completion } from "./completions";
import { IconButton } from "./Controls";
import { TimeRange } from "./TimeRange";

interface FilterProps {
  q: string;
  onChange: (q: string) => void;
}

/** One filter, with its time terms shown as a range and the rest as text. */
export function FilterBar({ q, onChange }: FilterProps) {
  return (
    <>
      <FilterInput q={withoutTime(q)} onChange={(text) => onChange(timePart(text) ? text : and(text, timePart(q)))} />
      <TimeRange range={timePart(q)} onChange={(range) => onChange(and(withoutTime(q), range))} />
    </>
  );
}

export function FilterInput({ q, onChange }: FilterProps) {
  const input = useRef<HTMLInputElement>(null);
  const listId = useId();
  const [draft, setDraft] = useState<string>();
  const [caret, setCaret] = useState<number>();
  const [active, setActive] = useState(-1);
  useHotkeys({ "/": () => input.current?.focus() });

  const text = draft ?? q;
  const { start, end, key, prefix } = termAt(text, caret ?? 0);
  const query = useQuery({
    queryKey: ["completions", key, prefix],
    queryFn: () => completions({ key, prefix }),
    enabled: caret !== undefined,
  });
  const options = caret === undefined ? [] : (query.data ?? []);

  const apply = (value: string) => {
    setDraft(undefined);
    setCaret(undefined);
    setActive(-1);
    if (value.trim() !== q) onChange(value.trim());
  };
  const complete = (option: Completion) => {
    const completed = text.slice(0, start) + option.text + text.slice(end);
    if (option.whole) {
      apply(completed);
      return;
    }
    const after = start + option.text.length;
    flushSync(() => {
      setDraft(completed);
      setCaret(after);
      setActive(-1);
    });
    input.current?.setSelectionRange(after, after);
  };
  const onKeyDown = (event: KeyboardEvent<HTMLInputElement>) => {
    if (event.nativeEvent.isComposing) return;
    const chosen = options[active];
    if (event.key === "ArrowDown") setActive(Math.min(active + 1, options.length - 1));
    else if (event.key === "ArrowUp") setActive(Math.max(active - 1, -1));
    else if (chosen && (event.key === "Enter" || event.key === "Tab")) complete(chosen);
    else if (event.key === "Enter") apply(text);
    else if (event.key === "Escape") {
      flushSync(() => setDraft(undefined));
      event.currentTarget.blur();
    } else return;
    event.preventDefault();
  };

  return (
    <div className="search filter">
      <Search />
      <input
        ref={input}
        role="combobox"
        aria-label="Filter"
        aria-expanded={options.length > 0}
        aria-controls={listId}
        aria-activedescendant={options[active] && `${listId}-${active}`}
        placeholder='Filter, as in agent:researcher cost>0.5 "any text"'
        spellCheck={false}
        autoComplete="off"
        value={text}
        onChange={({ target }) => {
          setDraft(target.value);
          setCaret(target.selectionStart ?? 0);
          setActive(-1);
        }}
        onFocus={() => {
          setDraft(text && `${text} `);
          setCaret(text ? text.length + 1 : 0);
        }}
        onClick={({ currentTarget }) => setCaret(currentTarget.selectionStart ?? 0)}
        onBlur={() => apply(text)}
        onKeyDown={onKeyDown}
      />
      {text ? <IconButton icon={X} label="Clear the filter" onClick={() => apply("")} /> : <kbd>/</kbd>}
      <ul
        id={listId}
        role="listbox"
        aria-label="Suggestions"
        hidden={options.length === 0}
        onMouseDown={(event) => event.preventDefault()}
      >
        {options.map((option, position) => (
          <li
            key={option.text}
            id={`${listId}-${position}`}
            role="option"
            aria-selected={position === active}
            onClick={() => complete(option)}
          >
            <code className="clip">{option.text}</code>
            <span className="muted">{option.hint}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}
