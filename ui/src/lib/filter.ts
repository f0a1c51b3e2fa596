/** Edits filters as text. The server alone decides what a filter means, and whether it is valid. */

const TERM = /(?:"(?:\\.|[^"\\])*"?|[^\s"])+/g;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1e3, m: 60e3, min: 60e3, h: 3600e3, d: 86400e3, w: 604800e3 };

export const terms = (q: string): string[] => q.match(TERM) ?? [];

export const isTimeTerm = (text: string) => /^(since|until):/.test(text);

export function quote(value: string): string {
  return /^[^\s"\\:=<>]+$/.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`;
}

export function term(key: string, value: string): string {
  return `${key.startsWith("attr.") ? `attr.${quote(key.slice(5))}` : key}:${quote(value)}`;
}

export function and(...filters: string[]): string {
  return [...new Set(filters.flatMap(terms))].join(" ");
}

export const timePart = (q: string) => terms(q).filter(isTimeTerm).join(" ");

export const withoutTime = (q: string) =>
  terms(q)
    .filter((text) => !isTimeTerm(text))
    .join(" ");

export function between(q: string, since: string, until: string): string {
  return and(withoutTime(q), `since:${since} until:${until}`);
}

/** The instant that the filter's `since:` or `until:` names, in milliseconds. */
export function timeBound(q: string, key: "since" | "until", now: number): number | undefined {
  const value = terms(q)
    .find((text) => text.startsWith(`${key}:`))
    ?.slice(key.length + 1)
    .replaceAll('"', "");
  if (value === undefined) return undefined;
  const [, amount, unit = ""] = /^([\d.]+)([a-z]+)$/.exec(value) ?? [];
  const time = amount ? now - Number(amount) * (UNIT_MS[unit] ?? NaN) : Date.parse(value);
  return Number.isNaN(new Date(time).getTime()) ? undefined : time;
}

export function previousPeriod(q: string, now: number): string | undefined {
  const since = timeBound(q, "since", now);
  if (since === undefined) return undefined;
  const length = (timeBound(q, "until", now) ?? now) - since;
  return between(q, new Date(since - length).toISOString(), new Date(since).toISOString());
}

export interface TermAtCaret {
  start: number;
  end: number;
  /** Undefined while the key itself is being typed. */
  key?: string;
  prefix: string;
}

/** What is being typed at the caret. `start` is after any `-`, so that completing keeps the negation. */
export function termAt(text: string, caret: number): TermAtCaret {
  const found = [...text.matchAll(TERM)].find(
    (match) => match.index <= caret && caret <= match.index + match[0].length,
  );
  if (!found) return { start: caret, end: caret, prefix: "" };
  const [start, end] = [found.index + Number(found[0].startsWith("-")), found.index + found[0].length];
  const typed = text.slice(start, Math.max(start, caret));
  const [, key, value] = /^(attr\."[^"]*"|[^":]+):(.*)$/.exec(typed) ?? [];
  return { start, end, key: key?.replaceAll('"', ""), prefix: value?.replace(/^"|"$/g, "") ?? typed };
}
