import { expect, test } from "vitest";
import { clamp, place, ticks, zoom } from "./timeline";

test("a window stays inside the run, and is never empty", () => {
  expect(clamp(zoom({ from: 0, to: 40 }, 2), 100)).toEqual({ from: 0, to: 80 });
  expect(clamp({ from: 90, to: 130 }, 100)).toEqual({ from: 60, to: 100 });
  expect(clamp({ from: 0, to: 0 }, 0).to).toBeGreaterThan(0);
});

test("ticks are round in the unit that they are read in", () => {
  expect(ticks({ from: 130, to: 1000 }, 5)).toEqual([200, 400, 600, 800, 1000]);
  expect(ticks({ from: 0, to: 500_000 }, 5)).toEqual([0, 120_000, 240_000, 360_000, 480_000]);
});

test("bars are cut at the window's edges", () => {
  expect(place({ from: 100, to: 200 }, 50, 100)).toEqual({ left: "0%", width: "50%" });
  expect(place({ from: 100, to: 200 }, 201, 5)).toBeUndefined();
});
