import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import type { Run } from "../../api/client";
import { runQuery } from "../../api/queries";
import { Choices } from "../../components/Controls";
import { Async } from "../../components/States";
import { colorsFor } from "../../lib/colors";
import { count, shortId, words } from "../../lib/format";
import { useHotkeys } from "../../lib/hotkeys";
import { split } from "../../lib/split";
import { useChoice, useParams } from "../../lib/url";
import { SpanPanel } from "../span/SpanPanel";
import type { RunContext } from "./context";
import { RunHeader } from "./RunHeader";
import { RunSearch, useRunSearch } from "./RunSearch";
import { buildTree } from "./tree";
import { Verdict } from "./Verdict";
import { Waterfall } from "./Waterfall";

const RunGraph = split(() => import("./RunGraph"));
const Hops = split(() => import("./Hops"));
const Transcript = split(() => import("./Transcript"));
const Scores = split(() => import("../eval/Scores"));

const VIEWS = ["waterfall", "graph", "hops", "transcript", "scores"] as const;

export default function RunPage({ id }: { id: string }) {
  const [params] = useParams();
  const query = useQuery(runQuery(id, params.has("linked")));
  return (
    <>
      <title>{`${query.data?.workflow ?? "Run"} ${shortId(id)} · Hopscope`}</title>
      <Async query={query} height={400}>
        {(run) => <LoadedRun run={run} />}
      </Async>
    </>
  );
}

function LoadedRun({ run }: { run: Run }) {
  const [params, update] = useParams();
  const [view, setView] = useChoice("view", VIEWS);
  const tree = useMemo(() => buildTree(run.spans), [run.spans]);
  const colorOf = useMemo(() => colorsFor(run.agents.map((agent) => agent.name)), [run.agents]);
  const select = (span: string | null) => update({ span }, { replace: true });
  const context: RunContext = { run, tree, colorOf, selected: params.get("span"), select };
  const search = useRunSearch(context);
  useHotkeys({
    ...Object.fromEntries(VIEWS.map((name, position) => [position + 1, () => setView(name)])),
    Escape: () => select(null),
  });
  const counts: Partial<Record<typeof view, number>> = {
    waterfall: run.spans.length,
    hops: run.hops.length,
    scores: run.scores.length,
  };
  return (
    <div className="run">
      <div className="scroller">
        <RunHeader run={run} />
        <Verdict {...context} />
        <div className="view-bar">
          <Choices
            label="View"
            look="tabs"
            choices={VIEWS}
            value={view}
            onChange={setView}
            render={(name) => (
              <>
                {words(name)}
                {!!counts[name] && <small>{count(counts[name])}</small>}
              </>
            )}
          />
          <RunSearch {...search} />
        </div>

        {view === "waterfall" && <Waterfall context={context} matches={search.matches} />}
        {view === "graph" && <RunGraph {...context} />}
        {view === "hops" && <Hops {...context} />}
        {view === "transcript" && <Transcript {...context} />}
        {view === "scores" && <Scores {...context} />}
      </div>
      {context.selected && <SpanPanel context={context} spanId={context.selected} />}
    </div>
  );
}
