import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";
import type { Schema } from "../../api/client";
import { spanQuery } from "../../api/queries";
import { Badge, KindIcon, type Tone } from "../../components/Badges";
import { Facts, Panel } from "../../components/Layout";
import { Async } from "../../components/States";
import { More } from "../../components/Table";
import { TextDiff } from "../../components/TextDiff";
import { duration, money, words, type Maybe } from "../../lib/format";
import { runHref } from "../../lib/url";
import { BodyNotices } from "../span/BodyNotices";
import { bodyText } from "../span/bodyText";

const STEPS_AT_A_TIME = 200;

const STATUSES: Record<Schema["StepStatus"], [string, Tone]> = {
  same: ["Same", "plain"],
  changed: ["Changed", "warn"],
  removed: ["Only in A", "bad"],
  added: ["Only in B", "good"],
};

export function Steps({ diff }: { diff: Schema["RunDiff"] }) {
  const [shown, setShown] = useState(STEPS_AT_A_TIME);
  const [onlyChanges, setOnlyChanges] = useState(diff.steps.length > STEPS_AT_A_TIME);
  const steps = [...diff.steps.entries()].filter(([, step]) => !onlyChanges || step.status !== "same");
  const title =
    diff.first_divergence == null
      ? "Steps: the same in both runs"
      : `Steps: the first difference is at step ${diff.first_divergence + 1}`;
  const toggle = (
    <label className="check">
      <input type="checkbox" checked={onlyChanges} onChange={() => setOnlyChanges(!onlyChanges)} />
      Only differences
    </label>
  );
  return (
    <Panel title={title} aside={toggle}>
      {steps.slice(0, shown).map(([position, step]) => (
        <StepRow key={position} diff={diff} step={step} position={position} />
      ))}
      {steps.length > shown && <More left={steps.length - shown} onClick={() => setShown(shown * 3)} />}
    </Panel>
  );
}

function Side({ step, kind }: { step: Maybe<Schema["Step"]>; kind: Schema["SpanKind"] }) {
  if (!step) return <span />;
  return (
    <span className="row" style={{ paddingLeft: Math.min(step.depth, 8) * 12 }}>
      <KindIcon kind={kind} />
      <span className={step.failed ? "grow clip bad" : "grow clip"}>
        {step.name}
        {step.failed && " (failed)"}
      </span>
      <small>
        {step.cost_usd != null && `${money(step.cost_usd)} · `}
        {duration(step.duration_ms)}
      </small>
    </span>
  );
}

function StepRow({ diff, step, position }: { diff: Schema["RunDiff"]; step: Schema["StepDiff"]; position: number }) {
  const [isOpen, setIsOpen] = useState(position === diff.first_divergence);
  const [status, tone] = STATUSES[step.status];
  const sides = (["a", "b"] as const).flatMap((side) =>
    step[side] ? [{ side, trace: diff[side].trace_id, span: step[side].span_id }] : [],
  );
  const [a, b] = sides;
  return (
    <details
      className="diff-step"
      data-status={step.status}
      open={isOpen}
      onToggle={(event) => setIsOpen(event.currentTarget.open)}
    >
      <summary>
        <small className="number">{position + 1}</small>
        <Side step={step.a} kind={step.kind} />
        <span className="diff-status">
          {step.status !== "same" && <Badge tone={tone}>{step.differences.map(words).join(", ") || status}</Badge>}
        </span>
        <Side step={step.b} kind={step.kind} />
      </summary>
      {isOpen && (
        <div className="panel-body stack">
          {a && b && <Bodies a={a} b={b} />}
          <div className="row">
            {sides.map(({ side, trace, span }) => (
              <Link key={side} className="button" href={runHref(trace, span)}>
                Open in {side.toUpperCase()}
              </Link>
            ))}
          </div>
        </div>
      )}
    </details>
  );
}

function Bodies({ a, b }: Record<"a" | "b", { trace: string; span: string }>) {
  const [first, second] = [useQuery(spanQuery(a.trace, a.span)), useQuery(spanQuery(b.trace, b.span))];
  return (
    <Async query={first} height={60}>
      {(before) => (
        <Async query={second} height={60}>
          {(after) => (
            <>
              <BodyNotices span={before.thinned ? before : after} />
              <Facts
                rows={(["input", "output"] as const).map((side) => {
                  const [was, is] = [bodyText(before, side), bodyText(after, side)];
                  return [
                    words(side),
                    was === is ? (
                      <span className="muted">{was ? "The same" : "Not recorded"}</span>
                    ) : (
                      <TextDiff before={was} after={is} />
                    ),
                  ];
                })}
              />
            </>
          )}
        </Async>
      )}
    </Async>
  );
}
