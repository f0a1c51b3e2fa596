/** Numbers and times for people. Unknown is a dash, never 0. */

export type Maybe<T> = T | null | undefined;

export const UNKNOWN = "–";

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const dollars = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
});

const roundDollars = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  maximumFractionDigits: 9,
  trailingZeroDisplay: "stripIfInteger",
});

const known = (format: (value: number) => string) => (value: Maybe<number>) =>
  value == null ? UNKNOWN : format(value);

export const count = known((value) => whole.format(value));
export const compact = known((value) => (Math.abs(value) < 10_000 ? whole.format(value) : short.format(value)));
export const score = known((value) => String(Number(value.toFixed(2))));

/** Cents, or three significant digits if that is more, so that small costs can be compared. */
export const money = known((usd) => (usd === 0 ? "$0" : dollars.format(usd)));

export const percent = known((share) => {
  const value = share * 100;
  if (value > 0 && value < 0.1) return `${value.toPrecision(1)}%`;
  return `${value === 0 || value >= 9.95 ? whole.format(value) : value.toFixed(1)}%`;
});

export const duration = known((ms) => {
  const [size, seconds] = [Math.abs(ms), Math.round(ms / 1000)];
  if (size === 0) return "0 ms";
  if (size < 9.95) return `${ms.toFixed(1)} ms`;
  if (size < 999.5) return `${ms.toFixed(0)} ms`;
  if (size < 59_950) return `${(ms / 1000).toFixed(size < 9995 ? 2 : 1)} s`;
  if (size < 7200e3) return `${Math.trunc(seconds / 60)} min ${Math.abs(seconds) % 60} s`;
  return `${Math.trunc(seconds / 3600)} h ${Math.trunc(Math.abs(seconds) / 60) % 60} min`;
});

export const bytes = known((size) => {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
});

export function signed(value: Maybe<number>, format: (value: number) => string): string {
  if (value == null) return UNKNOWN;
  return `${value > 0 ? "+" : value < 0 ? "−" : ""}${format(Math.abs(value))}`;
}

export function plural(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** `handoff_invalid` as `Handoff invalid`. */
export function words(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

export const shortId = (id: string) => id.slice(0, 8);

const clockParts = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const dayParts = { month: "short", day: "numeric" } as const;
const dateFormat = (parts: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat("en-US", parts);
  return (time: string | number) => format.format(new Date(time));
};

export const day = dateFormat(dayParts);
export const clock = dateFormat(clockParts);
export const dayAndClock = dateFormat({ ...dayParts, ...clockParts });
export const fullTime = dateFormat({
  ...dayParts,
  ...clockParts,
  year: "numeric",
  second: "2-digit",
  timeZoneName: "short",
});

export function ago(time: string, now: number): string {
  const minutes = Math.floor((now - Date.parse(time)) / 60_000);
  if (minutes < -1 || minutes >= 24 * 60) return dayAndClock(time);
  if (minutes < 1) return "just now";
  return minutes < 60 ? `${minutes} min ago` : `${Math.floor(minutes / 60)} h ago`;
}

/** Axis ticks are round numbers, and need no trailing zeros. */
export const moneyTick = (usd: number) => (usd < 1000 ? roundDollars.format(usd) : `$${short.format(usd)}`);
export const durationTick = (ms: number) =>
  ms === 0
    ? "0"
    : duration(ms)
        .replace(/(\.\d*?)0+ /, "$1 ")
        .replace(". ", " ")
        .replace(/ 0 (s|min)$/, "");
