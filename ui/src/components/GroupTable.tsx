import { Link } from "wouter";
import type { Schema } from "../api/client";
import type { ColorOf } from "../lib/colors";
import { and, term } from "../lib/filter";
import { count, money, percent, words } from "../lib/format";
import { runsHref } from "../lib/url";
import { Cost, Meter, Named } from "./Badges";
import { Trend } from "./Layout";
import { Empty } from "./States";
import { Table, type Column } from "./Table";

export type Group = Schema["Group"];

export function costColumns(total: number): Column<Group>[] {
  const share = (group: Group) => (group.cost_usd == null ? null : group.cost_usd / (total || 1));
  const change = ({ cost_usd, previous }: Group) =>
    cost_usd != null && previous?.cost_usd ? cost_usd / previous.cost_usd : null;
  return [
    {
      title: "Cost",
      numeric: true,
      width: 104,
      value: (group) => group.cost_usd,
      cell: (group) => <Cost of={group} />,
    },
    {
      title: "Change",
      numeric: true,
      width: 88,
      value: change,
      cell: (group) => <Trend now={group.cost_usd} before={group.previous?.cost_usd} better="lower" format={money} />,
    },
    {
      title: "Share of cost",
      width: 170,
      value: share,
      cell: (group) => (
        <div className="metered">
          <Meter share={share(group) ?? 0} />
          {percent(share(group))}
        </div>
      ),
    },
  ];
}

export const groupName = (name: string | null | undefined, by: string) => name ?? `No ${by.replace("attr.", "")}`;

interface GroupTableProps {
  q: string;
  by: string;
  stats: Schema["Stats"];
  columns: Column<Group>[];
  colorOf?: ColorOf;
}

/** Statistics by one dimension. Each row opens its runs. */
export function GroupTable({ q, by, stats, columns, colorOf }: GroupTableProps) {
  if (stats.groups.length === 0) return <Empty title={`No ${by} in these runs`}>Try a longer time range.</Empty>;
  const nameCell = ({ name }: Group) => {
    const text = colorOf ? <Named color={colorOf(name)}>{groupName(name, by)}</Named> : groupName(name, by);
    return name == null ? (
      <span className="muted">{text}</span>
    ) : (
      <Link className="row-link" href={runsHref(and(q, term(by, name)))}>
        {text}
      </Link>
    );
  };
  return (
    <>
      <Table
        label={`By ${by}`}
        rows={stats.groups}
        columns={[
          { title: by.startsWith("attr.") ? by : words(by), value: (group) => group.name, cell: nameCell },
          ...columns,
        ]}
      />
      {stats.group_count > stats.groups.length && (
        <p className="list-end">
          The {stats.groups.length} dearest of {count(stats.group_count)}
        </p>
      )}
    </>
  );
}
