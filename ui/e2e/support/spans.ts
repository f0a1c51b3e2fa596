/** Builds OTLP spans. Times are milliseconds from the run's start. */
import { randomBytes } from "node:crypto";

type Attributes = Record<string, string | bigint | boolean>;
type Time = [start: number, end: number];

let lastEpoch = Date.now() - 600_000;
const newId = (digits: number) => randomBytes(digits / 2).toString("hex");

export const chat = (role: string, content: string) => JSON.stringify([{ role, parts: [{ type: "text", content }] }]);

export class Span {
  readonly id = newId(16);
  readonly trace: string;
  epoch: number;
  error?: string;
  link?: Span;

  constructor(
    readonly name: string,
    readonly time: Time,
    readonly attributes: Attributes = {},
    readonly parent?: Span,
  ) {
    this.trace = parent?.trace ?? newId(32);
    // Later runs start later, however quickly they are built.
    this.epoch = parent?.epoch ?? (lastEpoch += 10);
  }

  static workflow(name: string, question: string, time: Time = [0, 1000]) {
    const attributes = {
      "gen_ai.operation.name": "invoke_workflow",
      "gen_ai.workflow.name": name,
      "gen_ai.input.messages": chat("user", question),
    };
    return new Span(name, time, attributes);
  }

  step(name: string, time: Time, attributes: Attributes = {}) {
    return new Span(name, time, attributes, this);
  }

  agent(name: string, time: Time) {
    return this.step(name, time, { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name });
  }

  call(prompt: string, answer: string, time: Time) {
    return this.step("chat", time, {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": "gpt-4.1-mini",
      "gen_ai.response.id": newId(16),
      "gen_ai.usage.input_tokens": 100n,
      "gen_ai.usage.output_tokens": 10n,
      "gen_ai.input.messages": chat("user", prompt),
      "gen_ai.output.messages": chat("assistant", answer),
    });
  }

  tool(name: string, input: string, time: Time) {
    const attributes = {
      "gen_ai.tool.name": name,
      "gen_ai.tool.call.arguments": input,
      "gen_ai.tool.call.result": "nothing",
    };
    return this.step(name, time, { "gen_ai.operation.name": "execute_tool", ...attributes });
  }

  handoff(from: string, to: string, goal: string, time: Time) {
    return this.step("handoff", time, {
      "hopscope.handoff.from": from,
      "hopscope.handoff.to": to,
      "hopscope.handoff.goal": goal,
    });
  }

  with(attributes: Attributes) {
    Object.assign(this.attributes, attributes);
    return this;
  }

  failing(message: string) {
    this.error = message;
    return this;
  }
}

function anyValue(value: Attributes[string]) {
  if (typeof value === "bigint") return { intValue: String(value) };
  return typeof value === "boolean" ? { boolValue: value } : { stringValue: value };
}

export function exportRequest(all: Span[]) {
  const spans = all.map((span) => ({
    traceId: span.trace,
    spanId: span.id,
    parentSpanId: span.parent?.id,
    name: span.name,
    startTimeUnixNano: `${span.epoch + span.time[0]}000000`,
    endTimeUnixNano: `${span.epoch + span.time[1]}000000`,
    attributes: Object.entries(span.attributes).map(([key, value]) => ({ key, value: anyValue(value) })),
    status: span.error ? { code: 2, message: span.error } : {},
    links: span.link ? [{ traceId: span.link.trace, spanId: span.link.id }] : [],
  }));
  return { resourceSpans: [{ scopeSpans: [{ spans }] }] };
}

/** A workflow in which one agent makes one call. The root comes first. */
export function simpleRun(question: string, durationMs = 1000): [root: Span, agent: Span, call: Span] {
  const root = Span.workflow("answer", question, [0, durationMs]);
  const agent = root.agent("writer", [0, durationMs]);
  return [root, agent, agent.call(question, "An answer.", [0, durationMs])];
}

/** A run whose researcher repeats one search. */
export function loopingRun(question: string): [root: Span, ...Span[]] {
  const root = Span.workflow("research", question);
  const agent = root.agent("researcher", [0, 1000]);
  return [
    root,
    agent,
    ...Array.from({ length: 12 }, (_, turn) =>
      agent.tool("search", '{"query":"cold climates"}', [turn * 50, turn * 50 + 40]),
    ),
  ];
}
