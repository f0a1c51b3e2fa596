import {
  ArrowRightLeft,
  Binary,
  BookOpen,
  Bot,
  Circle,
  Shield,
  Sparkles,
  Workflow,
  Wrench,
  type LucideIcon,
} from "lucide-react";
import type { ReactNode } from "react";
import type { RunSummary, Schema } from "../api/client";
import { ago, fullTime, money, plural, words, type Maybe } from "../lib/format";

export type Tone = "plain" | "good" | "warn" | "bad" | "accent";

export function Badge({ tone = "plain", title, children }: { tone?: Tone; title?: string; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone} title={title}>
      {children}
    </span>
  );
}

const STATUSES: Record<Schema["RunStatus"], string> = {
  ok: "OK",
  error: "Failed",
  running: "Running",
  incomplete: "Incomplete",
};

export function Status({ status }: { status: Schema["RunStatus"] }) {
  return (
    <span className="status" data-status={status}>
      {STATUSES[status]}
    </span>
  );
}

const FINDINGS: Record<string, string> = { handoff_invalid: "Bad handoff", budget: "Over budget" };

export const findingName = (kind: string) => FINDINGS[kind] ?? words(kind);

export function FindingBadge({ kind }: { kind: Schema["FindingKind"] }) {
  return <Badge tone="warn">{findingName(kind)}</Badge>;
}

export const OUTCOME_TONES: Record<Schema["HopOutcome"], Tone> = {
  ok: "plain",
  repaired: "warn",
  unanswered: "warn",
  invalid: "bad",
  failed: "bad",
};

export function DemoBadge({ run }: { run: Pick<RunSummary, "attributes"> }) {
  return (
    run.attributes.demo === "true" && (
      <Badge tone="accent" title="Sample data from hopscope demo">
        Demo data
      </Badge>
    )
  );
}

const KIND_ICONS: Record<Schema["SpanKind"], LucideIcon> = {
  workflow: Workflow,
  agent: Bot,
  llm: Sparkles,
  tool: Wrench,
  retriever: BookOpen,
  embedding: Binary,
  handoff: ArrowRightLeft,
  guardrail: Shield,
  step: Circle,
};

export function KindIcon({ kind, color }: { kind: Schema["SpanKind"]; color?: string }) {
  const Icon = KIND_ICONS[kind];
  return <Icon className="kind-icon" role="img" aria-label={kind} style={{ color }} />;
}

/** An agent or a series, with its colour. */
export function Named({ color, children }: { color: string; children: ReactNode }) {
  return (
    <span className="named">
      <i style={{ background: color }} />
      <span className="clip">{children}</span>
    </span>
  );
}

/** A cost, with a plus if some calls have no price and so are missing from it. */
export function Cost({ of }: { of: { cost_usd?: Maybe<number>; unpriced_calls: number } }) {
  if (of.unpriced_calls === 0) return money(of.cost_usd);
  return (
    <span className="partial" title={`${plural(of.unpriced_calls, "call")} without a price`}>
      {of.cost_usd == null ? "unpriced" : `${money(of.cost_usd)}+`}
    </span>
  );
}

const sinceThen = (time: string) => ago(time, Date.now());

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={fullTime(at)}>
      {sinceThen(at)}
    </time>
  );
}

export function Meter({ share, color = "var(--accent)" }: { share: number; color?: string }) {
  return (
    <span className="meter">
      <i style={{ width: `${Math.min(1, share || 0) * 100}%`, background: color }} />
    </span>
  );
}
