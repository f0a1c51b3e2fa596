import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import type { Schema } from "../../api/client";
import { Body } from "../../components/Body";
import { CopyButton } from "../../components/Controls";
import { Facts } from "../../components/Layout";
import { Messages } from "../../components/Messages";
import { Empty, Notice } from "../../components/States";
import { bytes, duration, fullTime, plural, shortId, words } from "../../lib/format";
import { valueText } from "../../lib/json";
import { runHref } from "../../lib/url";

interface TabProps {
  span: Schema["SpanDetail"];
}

/** A long prompt is mostly history, and its end is what the model answered. */
const LATEST_MESSAGES = 2;

function Section({ title, copy, children }: { title: string; copy?: string; children: ReactNode }) {
  return (
    <section className="span-section stack">
      <header className="row">
        <h3 className="grow clip">{title}</h3>
        {copy && <CopyButton text={copy} label={`Copy: ${title}`} />}
      </header>
      {children}
    </section>
  );
}

function TextSection({ title, text }: { title: string; text: string | null | undefined }) {
  return text ? (
    <Section title={title} copy={text}>
      <Body text={text} />
    </Section>
  ) : null;
}

function MessageSection({ title, messages }: { title: string; messages: Schema["Message"][] }) {
  const [skipped, setSkipped] = useState(messages.length > LATEST_MESSAGES + 2 ? messages.length - LATEST_MESSAGES : 0);
  if (messages.length === 0) return null;
  return (
    <Section title={title} copy={JSON.stringify(messages, null, 2)}>
      {skipped > 0 && (
        <button className="more" onClick={() => setSkipped(0)}>
          Show {plural(skipped, "earlier message")}
        </button>
      )}
      <Messages messages={messages.slice(skipped)} />
    </Section>
  );
}

export function ContentTab({ span }: TabProps) {
  const texts = [span.goal, span.decision, span.input, span.output, span.state];
  if (!texts.some(Boolean) && span.input_messages.length + span.output_messages.length === 0) {
    return span.thinned ? null : (
      <Empty title="No content was sent with this span">
        {span.kind === "llm" && (
          <>
            The <Link href="/health">health page</Link> names the setting that turns it on.
          </>
        )}
      </Empty>
    );
  }
  return (
    <>
      <TextSection title="Goal" text={span.goal} />
      <TextSection title="Routing decision" text={span.decision} />
      <MessageSection title="Input" messages={span.input_messages} />
      <TextSection
        title={span.kind === "tool" ? "Arguments" : span.kind === "handoff" ? "Payload" : "Input"}
        text={span.input}
      />
      <MessageSection title="Output" messages={span.output_messages} />
      <TextSection title={span.kind === "tool" ? "Result" : "Output"} text={span.output} />
      <TextSection title="State" text={span.state} />
    </>
  );
}

export function DetailsTab({ span }: TabProps) {
  const { call } = span;
  return (
    <>
      <Facts
        rows={[
          ["Name", span.name],
          ["Kind", span.kind],
          ["Span id", span.span_id],
          ["Started", fullTime(span.start_time)],
          ["Own time", duration(span.self_ms)],
          ["Model", call?.model],
          ["Provider", call?.provider],
          ["Finish reason", call?.finish_reason],
          ["First token", call?.time_to_first_token_ms != null && duration(call.time_to_first_token_ms)],
          ["Response id", span.response_id],
          ["Tool call id", span.tool_call_id],
          ["Input size", span.input_bytes != null && bytes(span.input_bytes)],
          ["Output size", span.output_bytes != null && bytes(span.output_bytes)],
          ["Service", span.service],
          ["Emitted by", span.scope || null],
        ]}
      />
      {Object.keys(span.parameters).length > 0 && (
        <Section title="Parameters">
          <Facts rows={Object.entries(span.parameters).map(([name, value]) => [name, valueText(value)])} />
        </Section>
      )}
      {span.tool_definitions.length > 0 && (
        <Section title="Tools offered">
          {span.tool_definitions.map(({ name, description, parameters }, position) => (
            <details key={position}>
              <summary>{name}</summary>
              {description && <Body text={description} />}
              {parameters != null && <Body text={valueText(parameters)} />}
            </details>
          ))}
        </Section>
      )}
      {span.links.length > 0 && (
        <Section title="Links">
          {span.links.map((link, position) => (
            <div key={position}>
              <Link className="link" href={runHref(link.trace_id, link.span_id)}>
                Span {shortId(link.span_id)} of run {shortId(link.trace_id)}
              </Link>
              <Attributes values={link.attributes} />
            </div>
          ))}
        </Section>
      )}
    </>
  );
}

function Attributes({ values }: { values: Record<string, unknown> }) {
  return (
    <dl className="attributes">
      {Object.entries(values).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Body text={valueText(value)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function AttributesTab({ span }: TabProps) {
  const dropped = Object.entries(span.dropped).filter(([, amount]) => amount > 0);
  return (
    <>
      {dropped.map(([what, amount]) => (
        <Notice key={what} tone="warn">
          {words(what)} dropped by the sender: {amount}.
        </Notice>
      ))}
      <Section title="Span" copy={JSON.stringify(span.attributes, null, 2)}>
        <Attributes values={span.attributes} />
      </Section>
      <Section title="Resource" copy={JSON.stringify(span.resource, null, 2)}>
        <Attributes values={span.resource} />
      </Section>
    </>
  );
}

export function EventsTab({ span }: TabProps) {
  if (span.events.length === 0) return <Empty title="No events or log records" />;
  return span.events.map((event, position) => (
    <Section
      key={position}
      title={`${event.name || "Log record"} at ${duration(Date.parse(event.time) - Date.parse(span.start_time))}`}
    >
      {event.body != null && <Body text={valueText(event.body)} />}
      <Attributes values={event.attributes} />
    </Section>
  ));
}
