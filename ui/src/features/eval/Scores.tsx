/** All that checks, judges and people have said of a run, and its replays. */
import { useQuery } from "@tanstack/react-query";
import { Gavel, X } from "lucide-react";
import { useState } from "react";
import { useIsAdmin } from "../../api/access";
import { api, body, type Schema } from "../../api/client";
import { Badge, Time, type Tone } from "../../components/Badges";
import { IconButton } from "../../components/Controls";
import { useChange } from "../../components/Dialog";
import { Panel } from "../../components/Layout";
import { Async, ChangeFailed, Empty } from "../../components/States";
import { More } from "../../components/Table";
import { score as formatScore, shortId, words } from "../../lib/format";
import type { RunContext } from "../run/context";
import { findSpan, spanLabel } from "../run/tree";
import { withdrawScore } from "./Feedback";
import ReplayReport, { ReplayHeading } from "./ReplayReport";

type Score = Schema["Score"];

const SOURCES: Record<Schema["ScoreSource"], string> = {
  person: "People",
  judge: "Judge",
  external: "Sent from outside",
  check: "Checks",
};
const SCORES_AT_A_TIME = 50;

function verdict({ name, value, label, source }: Score): [string, Tone] {
  if (name === "thumbs" && value != null) return value ? ["Good", "good"] : ["Bad", "bad"];
  if (value == null) return [label ?? (source === "judge" ? "Not judged" : "Note"), "plain"];
  // Only Hopscope's own scores have a known scale: 0 or 1 with a label, or else 1 to 5.
  if (source !== "judge" && source !== "check")
    return [[formatScore(value), label].filter(Boolean).join(" · "), "plain"];
  if (label) return [words(label), value ? "good" : "bad"];
  return [formatScore(value), source === "judge" && value < 3 ? "bad" : "plain"];
}

export default function Scores(context: RunContext) {
  const { run } = context;
  return (
    <div className="view stack loose">
      {run.replay_of && (
        <Panel title="This replay">
          <div className="panel-body">
            <LoadedReplay traceId={run.trace_id} />
          </div>
        </Panel>
      )}
      {run.scores.length === 0 && (
        <Empty icon={Gavel} title="No scores yet">
          Judge the run, give it a thumb or a note, or send scores through the API.
        </Empty>
      )}
      {Object.entries(SOURCES).map(([source, title]) => (
        <ScoreList
          key={source}
          context={context}
          title={title}
          scores={run.scores.filter((score) => score.source === source)}
        />
      ))}
      <Replays traceId={run.trace_id} />
    </div>
  );
}

function ScoreList({
  context: { run, tree, select },
  title,
  scores,
}: {
  context: RunContext;
  title: string;
  scores: Score[];
}) {
  const isAdmin = useIsAdmin();
  const [shown, setShown] = useState(SCORES_AT_A_TIME);
  const withdraw = useChange((score: Score) => withdrawScore(run.trace_id, score));
  if (scores.length === 0) return null;
  return (
    <Panel title={title}>
      <ul className="entries">
        {scores.slice(0, shown).map((score, position) => {
          const [[text, tone], span] = [verdict(score), findSpan(tree, score.span_id)];
          return (
            <li key={position} className="score">
              <span>
                <b>{score.name}</b>
                {score.target === "thread" && <small> of the thread</small>}
                {score.span_id && (
                  <>
                    {" "}
                    <button className="link" onClick={() => select(score.span_id ?? null)}>
                      {span ? spanLabel(span) : shortId(score.span_id)}
                    </button>
                  </>
                )}
              </span>
              <span>
                <Badge tone={tone} title={text}>
                  {text}
                </Badge>
              </span>
              <span className="soft plain-text">{score.reason}</span>
              <span className="row">
                {score.author && <small>{score.author}</small>}
                {isAdmin && score.source === "person" && (
                  <IconButton icon={X} label={`Withdraw ${score.name}`} onClick={() => withdraw.mutate(score)} />
                )}
              </span>
            </li>
          );
        })}
      </ul>
      {scores.length > shown && <More left={scores.length - shown} onClick={() => setShown(shown * 3)} />}
      <ChangeFailed change={withdraw} />
    </Panel>
  );
}

function Replays({ traceId }: { traceId: string }) {
  const [open, setOpen] = useState<string>();
  const query = useQuery({
    queryKey: ["replays", traceId],
    queryFn: () => body(api.GET("/api/runs/{trace_id}/replays", { params: { path: { trace_id: traceId } } })),
  });
  return (
    <Async query={query} height={0}>
      {({ replays }) =>
        replays.length > 0 && (
          <Panel title="Replays">
            <ul className="entries">
              {replays.map((report) => (
                <li key={report.trace_id}>
                  {report.trace_id === open ? (
                    <LoadedReplay traceId={open} />
                  ) : (
                    <button className="row-link row loose" onClick={() => setOpen(report.trace_id)}>
                      <ReplayHeading report={report} />
                      <small>
                        <Time at={report.time} />
                      </small>
                      <span className="link">Show the difference</span>
                    </button>
                  )}
                </li>
              ))}
            </ul>
          </Panel>
        )
      }
    </Async>
  );
}

function LoadedReplay({ traceId }: { traceId: string }) {
  const query = useQuery({
    queryKey: ["replay", traceId],
    queryFn: () => body(api.GET("/api/replays/{trace_id}", { params: { path: { trace_id: traceId } } })),
  });
  return <Async query={query}>{(report) => <ReplayReport report={report} />}</Async>;
}
