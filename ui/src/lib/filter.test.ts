import { expect, test } from "vitest";
import { between, previousPeriod, term, termAt, terms, timePart, withoutTime } from "./filter";

test("any value stays one term", () => {
  const values = ["plain", "two words", 'a "quote"', "back\\slash", "x since:1h", "a:b", ""];
  expect(terms(values.map((value) => term("agent", value)).join(" "))).toHaveLength(values.length);
  expect(term("attr.my key", 'say "hi"')).toBe('attr."my key":"say \\"hi\\""');
});

test("time terms are told from text that looks like them", () => {
  const q = 'since:7d "since:1h ago" -user:test until:1d';
  expect([timePart(q), withoutTime(q)]).toEqual(["since:7d until:1d", '"since:1h ago" -user:test']);
  expect(between("cost>1 since:7d", "A", "B")).toBe("cost>1 since:A until:B");
});

test("the period before is as long, and ends where this one starts", () => {
  const now = Date.parse("2027-01-10T00:00:00Z");
  expect(previousPeriod("since:2d", now)).toBe("since:2027-01-06T00:00:00.000Z until:2027-01-08T00:00:00.000Z");
  expect(previousPeriod("since:2027-01-02 until:2027-01-03", now)).toBe(
    "since:2027-01-01T00:00:00.000Z until:2027-01-02T00:00:00.000Z",
  );
  expect(["", "since:soon", "since:3x"].map((q) => previousPeriod(q, now))).toEqual([undefined, undefined, undefined]);
});

test("the term at the caret is split into key and prefix", () => {
  expect(termAt("cost>1 -agent:res x", 17)).toEqual({ start: 8, end: 17, key: "agent", prefix: "res" });
  expect(termAt('attr."my key":"a b', 18)).toMatchObject({ key: "attr.my key", prefix: "a b" });
  expect(termAt("cost>1 ", 7)).toEqual({ start: 7, end: 7, prefix: "" });
});
