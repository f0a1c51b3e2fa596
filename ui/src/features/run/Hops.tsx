/** The hops in order, with what was passed at each and how it differs from the hop before. */
import { skipToken, useQuery } from "@tanstack/react-query";
import { ArrowRight, ArrowRightLeft } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Hop } from "../../api/client";
import { spanQuery } from "../../api/queries";
import { Badge, Named, OUTCOME_TONES } from "../../components/Badges";
import { Body } from "../../components/Body";
import { Facts } from "../../components/Layout";
import { Empty, Loading, Notice } from "../../components/States";
import { More } from "../../components/Table";
import { TextDiff } from "../../components/TextDiff";
import { bytes, duration, plural, shortId, words, type Maybe } from "../../lib/format";
import { runHref } from "../../lib/url";
import { BodyNotices } from "../span/BodyNotices";
import { bodyText } from "../span/bodyText";
import { traceOf, type RunContext } from "./context";

const HOPS_AT_A_TIME = 20;

export default function Hops(context: RunContext) {
  const { hops } = context.run;
  const [shown, setShown] = useState(HOPS_AT_A_TIME);
  const [showsChanges, setShowsChanges] = useState(true);
  if (hops.length === 0)
    return (
      <Empty icon={ArrowRightLeft} title="No hops">
        No work passed from one agent to another in this run.
      </Empty>
    );
  return (
    <div className="view stack">
      {hops.length > 1 && (
        <label className="check">
          <input type="checkbox" checked={showsChanges} onChange={() => setShowsChanges(!showsChanges)} />
          Mark what changed since the hop before
        </label>
      )}
      <ol className="hops">
        {hops.slice(0, shown).map((hop, position) => (
          <HopCard key={position} context={context} hop={hop} before={showsChanges ? hops[position - 1] : undefined} />
        ))}
      </ol>
      {hops.length > shown && <More left={hops.length - shown} onClick={() => setShown(shown + HOPS_AT_A_TIME)} />}
    </div>
  );
}

function useSpan(context: RunContext, id: Maybe<string>, trace?: Maybe<string>) {
  const options = spanQuery(trace ?? traceOf(context, id ?? ""), id ?? "");
  return useQuery({ ...options, queryFn: id ? options.queryFn : skipToken });
}

/** What a hop carried: as the span that passed it says, or else as the receiver got it. */
function useCargo(context: RunContext, hop: Hop | undefined) {
  const [via, receiver] = [useSpan(context, hop?.via_span), useSpan(context, hop?.to_span, hop?.to_trace)];
  const [goal, payload] = [
    via.data?.goal ?? hop?.goal,
    via.data?.input ?? (receiver.data && bodyText(receiver.data, "input")),
  ];
  // A goal that was not stated is the start of what the receiver was given, and need not be shown twice.
  const isOneText =
    !!goal && !!payload && (goal.endsWith("…") ? payload.startsWith(goal.slice(0, -1)) : payload === goal);
  return {
    goal: isOneText ? payload : goal,
    payload: isOneText ? undefined : payload,
    decision: via.data?.decision ?? receiver.data?.decision ?? hop?.decision,
    state: via.data?.state ?? receiver.data?.state,
    source: via.data ?? receiver.data,
    isLoading: via.isLoading || receiver.isLoading,
    error: via.error ?? receiver.error,
  };
}

function HopCard({ context, hop, before }: { context: RunContext; hop: Hop; before: Hop | undefined }) {
  const { run, tree, colorOf, selected, select } = context;
  const [cargo, earlier] = [useCargo(context, hop), useCargo(context, before)];
  const target = [hop.via_span, hop.to_span, hop.from_span].find((id) => id && tree.positions.has(id));
  const fields = (["goal", "decision", "payload", "state"] as const).filter((field) => cargo[field]);
  return (
    <li className="card" aria-current={!!selected && [hop.via_span, hop.to_span].includes(selected)}>
      <header>
        <button className="row-link row" onClick={() => select(target ?? null)}>
          <Named color={colorOf(hop.from)}>{hop.from}</Named>
          <ArrowRight className="muted" role="img" aria-label="to" />
          <Named color={colorOf(hop.to)}>{hop.to}</Named>
        </button>
        <Badge>{words(hop.kind)}</Badge>
        {hop.outcome !== "ok" && <Badge tone={OUTCOME_TONES[hop.outcome]}>{words(hop.outcome)}</Badge>}
        <div className="meta grow end">
          {hop.to_trace && <Link href={runHref(hop.to_trace, hop.to_span)}>into run {shortId(hop.to_trace)}</Link>}
          {hop.attempts > 1 && <span>{plural(hop.attempts, "attempt")}</span>}
          {hop.payload_bytes != null && <span>{bytes(hop.payload_bytes)}</span>}
          {hop.gap_ms != null && (
            <span>
              waited <b>{duration(hop.gap_ms)}</b>
            </span>
          )}
          <span>at {duration(Date.parse(hop.time) - Date.parse(run.start_time))}</span>
        </div>
      </header>
      <div className="card-body stack tight">
        {cargo.error && <Notice tone="bad">{cargo.error.message}</Notice>}
        {cargo.source?.error && <Notice tone="bad">{cargo.source.error}</Notice>}
        {cargo.source && <BodyNotices span={cargo.source} />}
        {cargo.isLoading ? (
          <Loading height={56} />
        ) : fields.length === 0 ? (
          <span className="muted">The trace records no goal or payload for this hop.</span>
        ) : (
          <Facts
            rows={fields.map((field) => [
              words(field),
              <Carried key={field} now={cargo[field] ?? ""} before={earlier[field]} />,
            ])}
          />
        )}
      </div>
    </li>
  );
}

function Carried({ now, before }: { now: string; before: Maybe<string> }) {
  if (now === before)
    return (
      <details>
        <summary>
          <Badge>Unchanged</Badge>
          <span className="clip muted">{now.slice(0, 300)}</span>
        </summary>
        <Body text={now} />
      </details>
    );
  return before ? <TextDiff before={before} after={now} ifUnrelated={<Body text={now} />} /> : <Body text={now} />;
}
