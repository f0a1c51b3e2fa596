import { CornerDownRight, Wrench } from "lucide-react";
import type { Schema } from "../api/client";
import { words } from "../lib/format";
import { valueText } from "../lib/json";
import { Body } from "./Body";
import { Media } from "./Media";

function Part({ part }: { part: Schema["MessagePart"] }) {
  switch (part.type) {
    case "text":
      return <Body text={part.content} markdown />;
    case "reasoning":
      return (
        <details>
          <summary>Reasoning</summary>
          <Body text={part.content} markdown />
        </details>
      );
    case "tool_call":
      return (
        <div className="tool-part">
          <header>
            <Wrench />
            <b>{part.name}</b>
            <code className="clip">{part.id}</code>
          </header>
          <Body text={part.arguments} />
        </div>
      );
    case "tool_result":
      return (
        <div className="tool-part">
          <header>
            <CornerDownRight />
            <b>Result</b>
            <code className="clip">{part.id}</code>
          </header>
          <Body text={part.content} />
        </div>
      );
    case "media":
      return <Media uri={part.uri} description={part.mime_type} />;
    case "other":
      return <Body text={valueText(part.value)} />;
  }
}

export function Messages({ messages }: { messages: Schema["Message"][] }) {
  return messages.map((message, position) => (
    <div key={position} className="message" data-role={message.role}>
      <span className="label clip">
        {words(message.role)}
        {message.name && ` · ${message.name}`}
      </span>
      <div className="stack tight">
        {message.parts.map((part, position) => (
          <Part key={position} part={part} />
        ))}
      </div>
    </div>
  ));
}
