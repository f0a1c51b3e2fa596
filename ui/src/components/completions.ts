/** What can follow at the caret of a filter. */
import { api, body, type Schema } from "../api/client";
import { quote, term, type TermAtCaret } from "../lib/filter";

export interface Completion {
  text: string;
  hint?: string;
  /** Nothing more needs typing for this term. */
  whole: boolean;
}

const KEYS = Object.entries({
  "agent:": "used this agent",
  "workflow:": "is of this workflow",
  "status:": "ended this way",
  "finding:": "has this problem",
  "model:": "called this model",
  "tool:": "used this tool",
  "user:": "belongs to this user",
  "thread:": "is in this conversation",
  "attr.": "has this attribute",
  "cost>": "dollars, as in cost>0.5",
  "duration>": "as in duration>10s",
  "tokens>": "as in tokens>50k",
  "score<": "as in score<3",
  "errors>": "failed spans",
  "hops>": "hops between agents",
  "spans>": "number of spans",
  "is:": "pinned, open, replay",
  "id:": "start of a trace id",
  "since:": "24h, 7d or a date",
  "until:": "24h, 7d or a date",
});

const FIXED_VALUES = new Map<string, string[]>([
  ["status", ["error", "ok", "running", "incomplete"] satisfies Schema["RunStatus"][]],
  [
    "finding",
    [
      "loop",
      "budget",
      "handoff_invalid",
      "hop_gap",
      "broken_trace",
      "goal_drift",
      "anomaly",
    ] satisfies Schema["FindingKind"][],
  ],
  ["is", ["pinned", "open", "replay", "plain", "any"]],
]);

const FROM_DATA = /^(agent|workflow|model|tool|user|thread|attr\..+)$/;

export async function valuesOf(key: string, prefix = ""): Promise<string[]> {
  return (await body(api.GET("/api/suggestions", { params: { query: { key, prefix } } }))).values;
}

export async function completions({ key, prefix }: Pick<TermAtCaret, "key" | "prefix">): Promise<Completion[]> {
  if (key !== undefined) {
    const fixed = FIXED_VALUES.get(key)?.filter((value) => value.startsWith(prefix));
    const values = fixed ?? (FROM_DATA.test(key) ? await valuesOf(key, prefix) : []);
    return values.map((value) => ({ text: term(key, value), whole: true }));
  }
  if (prefix.startsWith("attr.")) {
    return (await valuesOf("attr", prefix.slice(5))).map((name) => ({ text: `attr.${quote(name)}:`, whole: false }));
  }
  return KEYS.filter(([text]) => text.startsWith(prefix) && text !== prefix).map(([text, hint]) => ({
    text,
    hint,
    whole: false,
  }));
}
