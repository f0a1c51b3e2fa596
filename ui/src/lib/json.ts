declare global {
  interface JSON {
    parse(text: string, reviver: (key: string, value: unknown, context: { source?: string }) => unknown): unknown;
    rawJSON(text: string): object;
  }
}

/** Like `JSON.parse`, but an integer beyond 2^53 becomes a value that `JSON.stringify` writes with all its digits. */
export function parseExact(text: string): unknown {
  return JSON.parse(text, (_key, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && source && /^-?\d+$/.test(source)
      ? JSON.rawJSON(source)
      : value,
  );
}

/** An indented copy of a JSON object or array, or undefined for any other text. */
export function indentJson(text: string): string | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    return JSON.stringify(parseExact(text), null, 2);
  } catch {
    return undefined;
  }
}

export function valueText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
