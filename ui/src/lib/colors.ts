import type { Maybe } from "./format";

const PALETTE_SIZE = 8;

export const NEUTRAL = "var(--neutral)";

export const seriesColor = (position: number) => `var(--series-${position % PALETTE_SIZE})`;

export type ColorOf = (name: Maybe<string>) => string;

/** Colours in the order of the names. None is red, which is kept for failures. */
export function colorsFor(names: Maybe<string>[]): ColorOf {
  const colors = new Map(names.filter((name) => name != null).map((name, position) => [name, seriesColor(position)]));
  return (name) => (name == null ? undefined : colors.get(name)) ?? NEUTRAL;
}
