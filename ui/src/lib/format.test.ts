import { expect, test } from "vitest";
import { ago, duration, durationTick, money, percent, signed } from "./format";

test("costs keep enough digits to compare, and unknown is not zero", () => {
  const costs = [1234.5, 1.2, 0.141, 0.00255, 0.00000056, 0, null];
  expect(costs.map(money)).toEqual(["$1,234.50", "$1.20", "$0.141", "$0.00255", "$0.000000560", "$0", "–"]);
  expect(signed(-0.0123, money)).toBe("−$0.0123");
});

test("durations change their unit without a rounded-up 1000 or 60", () => {
  const lengths = [4.24, 999.4, 999.6, 9996, 59_960, 119_700, 7_260_000];
  expect(lengths.map(duration)).toEqual([
    "4.2 ms",
    "999 ms",
    "1.00 s",
    "10.0 s",
    "1 min 0 s",
    "2 min 0 s",
    "2 h 1 min",
  ]);
  expect([0, 100, 1500, 10_000, 120_000].map(durationTick)).toEqual(["0", "100 ms", "1.5 s", "10 s", "2 min"]);
});

test("a rare event is not rounded to none", () => {
  expect([0, 0.0002, 0.017, 0.5].map(percent)).toEqual(["0%", "0.02%", "1.7%", "50%"]);
});

test("recent times are relative", () => {
  const now = Date.parse("2027-01-02T12:00:00Z");
  expect(["11:59:30", "11:15:00", "02:00:00"].map((time) => ago(`2027-01-02T${time}Z`, now))).toEqual([
    "just now",
    "45 min ago",
    "10 h ago",
  ]);
});
