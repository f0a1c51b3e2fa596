import { useQuery } from "@tanstack/react-query";
import { PanelRightClose, PanelRightOpen, X } from "lucide-react";
import { useState, type KeyboardEvent } from "react";
import type { Span } from "../../api/client";
import { spanQuery } from "../../api/queries";
import { Badge, findingName, KindIcon, Named } from "../../components/Badges";
import { Choices, CopyButton, IconButton } from "../../components/Controls";
import { Async, Empty, Notice } from "../../components/States";
import { duration, money, shortId, words } from "../../lib/format";
import { useChoice } from "../../lib/url";
import { SpanActions } from "../eval/SpanActions";
import { traceOf, type RunContext } from "../run/context";
import { findSpan, spanLabel } from "../run/tree";
import { BodyNotices } from "./BodyNotices";
import { CallFigures } from "./CallFigures";
import { AttributesTab, ContentTab, DetailsTab, EventsTab } from "./SpanTabs";

const TABS = ["content", "details", "attributes", "events"] as const;

/** With the focus in the panel, these keys scroll it, and do not move through the waterfall. */
function keepScrollingKeys(event: KeyboardEvent) {
  if (/^(Arrow|Home|End)/.test(event.key)) event.stopPropagation();
}

export function SpanPanel({ context, spanId }: { context: RunContext; spanId: string }) {
  const span = findSpan(context.tree, spanId);
  const [isWide, setIsWide] = useState(false);
  return (
    <aside className="span-panel" aria-label="Span" data-wide={isWide}>
      <header>
        {span && <KindIcon kind={span.kind} color={context.colorOf(span.agent)} />}
        <h2 className="grow clip">{span ? spanLabel(span) : "Span"}</h2>
        <CopyButton text={spanId} label="Copy the span id" />
        <IconButton
          icon={isWide ? PanelRightClose : PanelRightOpen}
          label={isWide ? "Narrow the panel" : "Widen the panel"}
          onClick={() => setIsWide(!isWide)}
        />
        <IconButton icon={X} label="Close the span" onClick={() => context.select(null)} />
      </header>
      {span ? (
        <SpanContents key={spanId} context={context} span={span} />
      ) : (
        <Empty title={`This run has no span ${shortId(spanId)}`} />
      )}
    </aside>
  );
}

function SpanContents({ context, span }: { context: RunContext; span: Span }) {
  const traceId = traceOf(context, span.span_id);
  const query = useQuery(spanQuery(traceId, span.span_id));
  const [tab, setTab] = useChoice("tab", TABS);
  const findings = context.run.findings.filter((finding) => finding.span_id === span.span_id);
  const counts: Partial<Record<typeof tab, number>> = {
    attributes: Object.keys(query.data?.attributes ?? {}).length,
    events: query.data?.events.length,
  };
  return (
    <div className="span-contents" tabIndex={0} onKeyDown={keepScrollingKeys}>
      <div className="stack">
        <div className="meta">
          {span.agent && span.kind !== "agent" && <Named color={context.colorOf(span.agent)}>{span.agent}</Named>}
          <span>
            <b>{span.duration_ms == null ? "No end was sent" : duration(span.duration_ms)}</b> at{" "}
            {duration(span.start_ms)}
          </span>
          {!span.call?.counted && span.inclusive_cost_usd != null && (
            <span>
              <b>{money(span.inclusive_cost_usd)}</b> in all
            </span>
          )}
          {span.critical && <Badge>Critical path</Badge>}
          {span.retry_of && (
            <button className="link" onClick={() => context.select(span.retry_of ?? null)}>
              Retry of an earlier attempt
            </button>
          )}
        </div>
        {span.error != null && <Notice tone="bad">{span.error || "It failed, with no message."}</Notice>}
        {findings.map(({ key, kind, message }) => (
          <Notice key={key} tone="warn">
            <b>{findingName(kind)}:</b> {message}
          </Notice>
        ))}
        {span.warnings.map((warning) => (
          <Notice key={warning}>{warning}</Notice>
        ))}
        {span.call && <CallFigures context={context} call={span.call} />}
        <SpanActions traceId={traceId} span={span} scores={context.run.scores} />
      </div>
      <Choices
        label="Part of the span"
        look="tabs"
        choices={TABS}
        value={tab}
        onChange={setTab}
        render={(name) => (
          <>
            {words(name)}
            {!!counts[name] && <small>{counts[name]}</small>}
          </>
        )}
      />
      <Async query={query}>
        {(detail) => (
          <div className="stack loose">
            <BodyNotices span={detail} />
            {tab === "content" && <ContentTab span={detail} />}
            {tab === "details" && <DetailsTab span={detail} />}
            {tab === "attributes" && <AttributesTab span={detail} />}
            {tab === "events" && <EventsTab span={detail} />}
          </div>
        )}
      </Async>
    </div>
  );
}
