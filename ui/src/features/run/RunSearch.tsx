import { useQueries } from "@tanstack/react-query";
import { ChevronDown, ChevronUp, Search } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { api, body, type Schema, type Span } from "../../api/client";
import { IconButton } from "../../components/Controls";
import { count } from "../../lib/format";
import { useHotkeys } from "../../lib/hotkeys";
import { useParams } from "../../lib/url";
import type { RunContext } from "./context";

const TYPING_PAUSE_MS = 200;

function mentions(span: Span, text: string): boolean {
  const agent = span.kind === "agent" ? span.agent : null;
  return (
    span.span_id === text ||
    [span.name, agent, span.tool, span.call?.model, span.error].some((field) => field?.toLowerCase().includes(text))
  );
}

function combine(answers: { data?: Schema["SpanMatches"] }[]) {
  return {
    inBodies: answers.flatMap(({ data }) => data?.span_ids ?? []),
    isComplete: answers.every(({ data }) => data?.complete),
  };
}

/** Names and errors are searched here, and bodies by the server. `matches` holds positions, in order. */
export function useRunSearch({ run, tree, selected, select }: RunContext) {
  const [params] = useParams();
  const text = params.get("find")?.toLowerCase() ?? "";
  const traces = useMemo(
    () => (text ? [...new Set(run.spans.map((span) => span.trace_id ?? run.trace_id))] : []),
    [run, text],
  );
  const { inBodies, isComplete } = useQueries({
    queries: traces.map((trace_id) => ({
      queryKey: ["search", trace_id, text, run.settled],
      queryFn: ({ signal }: { signal: AbortSignal }) =>
        body(api.GET("/api/runs/{trace_id}/search", { params: { path: { trace_id }, query: { text } }, signal })),
    })),
    combine,
  });
  const matches = useMemo(() => {
    const found = new Set(inBodies);
    return text
      ? tree.spans.flatMap((span, index) => (found.has(span.span_id) || mentions(span, text) ? [index] : []))
      : [];
  }, [tree, text, inBodies]);

  const current = tree.positions.get(selected ?? "") ?? -1;
  const step = (forwards: boolean) => {
    const index = forwards
      ? (matches.find((match) => match > current) ?? matches[0])
      : (matches.findLast((match) => match < current) ?? matches.at(-1));
    const span = tree.spans[index ?? -1];
    if (span) select(span.span_id);
  };
  return { matches, isComplete, step, place: matches.indexOf(current) + 1 };
}

export function RunSearch({ matches, isComplete, step, place }: ReturnType<typeof useRunSearch>) {
  const [params, update] = useParams();
  const input = useRef<HTMLInputElement>(null);
  const [timer, setTimer] = useState<number>();
  useEffect(() => () => clearTimeout(timer), [timer]);
  useHotkeys({ "/": () => input.current?.focus() });
  return (
    <div className="search">
      <Search />
      <input
        ref={input}
        aria-label="Search this run"
        placeholder="Search this run"
        defaultValue={params.get("find") ?? ""}
        onChange={({ target }) =>
          setTimer(window.setTimeout(() => update({ find: target.value || null }, { replace: true }), TYPING_PAUSE_MS))
        }
        onKeyDown={(event) => {
          if (event.key === "Enter") step(!event.shiftKey);
          if (event.key === "Escape") event.currentTarget.blur();
        }}
      />
      {params.has("find") ? (
        <>
          <small role="status" title={isComplete ? undefined : "Not every body has been searched"}>
            {place > 0 && `${count(place)} of `}
            {count(matches.length)}
            {!isComplete && "+"}
            {place === 0 && " found"}
          </small>
          <IconButton icon={ChevronUp} label="Previous match" onClick={() => step(false)} />
          <IconButton icon={ChevronDown} label="Next match" onClick={() => step(true)} />
        </>
      ) : (
        <kbd>/</kbd>
      )}
    </div>
  );
}
