import type { Schema } from "../../api/client";
import { valueText } from "../../lib/json";

function partText(part: Schema["MessagePart"]): string {
  switch (part.type) {
    case "text":
    case "reasoning":
    case "tool_result":
      return part.content;
    case "tool_call":
      return `${part.name}(${part.arguments})`;
    case "media":
      return `[${part.mime_type ?? "media"}]`;
    case "other":
      return valueText(part.value);
  }
}

/** One side of a span as text to compare. Call ids differ between any two runs, so they are left out. */
export function bodyText(span: Schema["SpanDetail"], side: "input" | "output"): string {
  const messages = span[`${side}_messages`];
  const texts = messages.map(
    ({ role, parts }) => (messages.length > 1 ? `${role}: ` : "") + parts.map(partText).join("\n"),
  );
  return texts.join("\n\n") || (span[side] ?? "");
}
