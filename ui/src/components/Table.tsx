import { ArrowDown, ArrowUp } from "lucide-react";
import { useState, type ReactNode } from "react";
import { count, type Maybe } from "../lib/format";

export interface Column<T> {
  title: string;
  cell: (row: T) => ReactNode;
  /** Makes the column sortable. */
  value?: (row: T) => Maybe<number | string>;
  numeric?: boolean;
  width?: number | string;
}

export function numberColumn<T>(
  title: string,
  value: (row: T) => Maybe<number>,
  format: (value: Maybe<number>) => string,
  width = 96,
): Column<T> {
  return { title, value, cell: (row) => format(value(row)), numeric: true, width };
}

export type Direction = "ascending" | "descending";

export function SortButton({
  title,
  direction,
  onClick,
}: {
  title: string;
  direction?: Direction;
  onClick: () => void;
}) {
  return (
    <button type="button" className="sort" onClick={onClick}>
      {title}
      {direction && (direction === "ascending" ? <ArrowUp /> : <ArrowDown />)}
    </button>
  );
}

function sorted<T>(rows: T[], value: Column<T>["value"], direction?: Direction): T[] {
  if (!value) return rows;
  return rows.toSorted((first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return (a < b ? -1 : Number(a > b)) * (direction === "ascending" ? 1 : -1);
  });
}

const ROWS_AT_A_TIME = 100;

interface TableProps<T> {
  label: string;
  columns: Column<T>[];
  rows: T[];
  /** Columns take the width of their content, and the table scrolls sideways. */
  natural?: boolean;
}

/** For rows that are all in memory. A link with the class `row-link` covers its whole row. */
export function Table<T>({ label, columns, rows, natural }: TableProps<T>) {
  const [sort, setSort] = useState<{ position: number; direction: Direction }>();
  const [shown, setShown] = useState(ROWS_AT_A_TIME);
  const visible = sorted(rows, sort && columns[sort.position]?.value, sort?.direction).slice(0, shown);
  const align = (column: Column<T>) => (column.numeric ? "number" : undefined);
  return (
    <div className={natural ? "table natural" : "table"} tabIndex={natural ? 0 : undefined}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column, position) => {
              const direction = sort?.position === position ? sort.direction : undefined;
              const flip = () =>
                setSort({ position, direction: direction === "descending" ? "ascending" : "descending" });
              return (
                <th key={position} className={align(column)} style={{ width: column.width }} aria-sort={direction}>
                  {column.value ? (
                    <SortButton title={column.title} direction={direction} onClick={flip} />
                  ) : (
                    column.title
                  )}
                </th>
              );
            })}
          </tr>
        </thead>
        <tbody>
          {visible.map((row, index) => (
            <tr key={index}>
              {columns.map((column, position) => (
                <td key={position} className={align(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && <More left={rows.length - shown} onClick={() => setShown(shown * 3)} />}
    </div>
  );
}

export function More({ left, onClick }: { left?: number; onClick: () => void }) {
  return (
    <button type="button" className="more" onClick={onClick}>
      Show more{left !== undefined && ` (${count(left)} left)`}
    </button>
  );
}
