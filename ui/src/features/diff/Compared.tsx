import { Stat } from "../../components/Layout";
import { signed, type Maybe } from "../../lib/format";

export type Format = (value: Maybe<number>) => string;

interface Measure {
  format: Format;
  higherIsBetter?: boolean;
}

export function Change({ by, format, higherIsBetter = false }: Measure & { by: Maybe<number> }) {
  if (!by) return null;
  return <span className={`trend ${by > 0 === higherIsBetter ? "good" : "bad"}`}>{signed(by, format)}</span>;
}

export function Compared({
  label,
  before,
  after,
  ...measure
}: Measure & { label: string; before: Maybe<number>; after: Maybe<number> }) {
  return (
    <Stat label={label} aside={<Change by={before == null || after == null ? null : after - before} {...measure} />}>
      <span className="muted">{measure.format(before)} → </span>
      {measure.format(after)}
    </Stat>
  );
}
