import { Link } from "wouter";
import type { Schema } from "../../api/client";
import { Stat } from "../../components/Layout";
import { count, money } from "../../lib/format";
import { runHref } from "../../lib/url";
import type { RunContext } from "../run/context";

/** A call's tokens and price, or why it has none. */
export function CallFigures({ context, call }: { context: RunContext; call: Schema["CallView"] }) {
  const { usage, counted_at: twin } = call;
  const parts = Object.entries({
    "read from cache": usage.cache_read_tokens,
    "written to cache": usage.cache_write_tokens,
    "of reasoning": usage.reasoning_tokens,
  })
    .filter(([, tokens]) => tokens)
    .map(([name, tokens]) => `${count(tokens)} ${name}`);
  return (
    <div className="call">
      <div className="stats">
        <Stat label="Input tokens">{count(usage.input_tokens)}</Stat>
        <Stat label="Output tokens">{count(usage.output_tokens)}</Stat>
        <Stat label="Cost">
          {!call.counted ? "Not counted" : call.cost_usd == null ? "Unpriced" : money(call.cost_usd)}
        </Stat>
      </div>
      {parts.length > 0 && <small>Includes {parts.join(", ")}.</small>}
      <small>
        {call.counted
          ? call.pricing && `Price: ${call.pricing}`
          : call.not_counted && `Not counted: ${call.not_counted}`}{" "}
        {twin &&
          (context.tree.positions.has(twin.span_id) ? (
            <button className="link" onClick={() => context.select(twin.span_id)}>
              Open the counted span
            </button>
          ) : (
            <Link className="link" href={runHref(twin.trace_id, twin.span_id)}>
              Open the counted span
            </Link>
          ))}
      </small>
    </div>
  );
}
