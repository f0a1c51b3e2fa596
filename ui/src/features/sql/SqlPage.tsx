import { skipToken, useMutation, useQuery } from "@tanstack/react-query";
import { Database, Download, Play } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, body, type Schema } from "../../api/client";
import { Page, Panel } from "../../components/Layout";
import { Async, ChangeFailed, Empty } from "../../components/States";
import { Table, type Column } from "../../components/Table";
import { download } from "../../lib/download";
import { plural } from "../../lib/format";
import { parseExact, valueText } from "../../lib/json";
import { runHref, useParams } from "../../lib/url";

const VIEWS = ["runs", "spans", "agents", "hops", "findings", "scores"];

const EXAMPLES = Object.entries({
  "Dearest agents":
    "SELECT name, sum(llm_calls) AS calls, round(sum(cost_usd), 4) AS usd\nFROM agents\nGROUP BY name\nORDER BY usd DESC\nLIMIT 20",
  "Failing tools":
    "SELECT tool, error, count(*) AS failures\nFROM spans\nWHERE kind = 'tool' AND error IS NOT NULL\nGROUP BY tool, error\nORDER BY failures DESC",
  "Longest waits":
    "SELECT trace_id, from_agent, to_agent, gap_ms\nFROM hops\nWHERE gap_ms IS NOT NULL\nORDER BY gap_ms DESC\nLIMIT 20",
  "Waste by finding":
    "SELECT kind, agent, count(*) AS findings, round(sum(cost_usd), 4) AS wasted_usd\nFROM findings\nGROUP BY kind, agent\nORDER BY findings DESC",
});

async function ask(query: string) {
  return parseExact(await body(api.POST("/api/sql", { body: { query }, parseAs: "text" }))) as Schema["SqlResult"];
}

export default function SqlPage() {
  const [params, update] = useParams();
  const asked = params.get("query");
  const [draft, setDraft] = useState<string>();
  const text = draft ?? asked ?? EXAMPLES[0]?.[1] ?? "";
  const result = useQuery({
    queryKey: ["sql", asked],
    queryFn: asked ? () => ask(asked) : skipToken,
    retry: false,
    refetchOnWindowFocus: false,
    structuralSharing: false,
  });
  const saveCsv = useMutation({
    mutationFn: (query: string) => body(api.POST("/api/sql", { body: { query, csv: true }, parseAs: "blob" })),
    onSuccess: (csv) => download("hopscope.csv", csv),
  });
  const run = (query: string) => {
    setDraft(undefined);
    if (query === asked) void result.refetch();
    else update({ query });
  };
  return (
    <Page title="SQL">
      <div className="sql">
        <div className="stack loose">
          <div className="panel">
            <textarea
              aria-label="Query"
              spellCheck={false}
              value={text}
              onChange={(event) => setDraft(event.target.value)}
              onKeyDown={(event) => {
                if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run(text);
              }}
            />
            <footer className="row tight">
              {EXAMPLES.map(([name, query]) => (
                <button key={name} className="button quiet" onClick={() => run(query)}>
                  {name}
                </button>
              ))}
              <small className="grow number">Ctrl+Enter&ensp;</small>
              <button className="button primary" disabled={result.isFetching} onClick={() => run(text)}>
                <Play /> Run
              </button>
            </footer>
          </div>
          <ChangeFailed change={saveCsv} />
          {asked ? (
            <Async query={result}>
              {(table) => (
                <Panel
                  title={
                    table.truncated ? `The first ${plural(table.rows.length, "row")}` : plural(table.rows.length, "row")
                  }
                  aside={
                    <button className="button quiet" onClick={() => saveCsv.mutate(asked)}>
                      <Download /> CSV
                    </button>
                  }
                >
                  <Table key={asked} label="Result" natural rows={table.rows} columns={resultColumns(table)} />
                </Panel>
              )}
            </Async>
          ) : (
            <Empty icon={Database} title="Ask anything of this project">
              One read-only SELECT over the six views. The query is kept in the address.
            </Empty>
          )}
        </div>
        <Panel title="Views">
          <div className="panel-body stack tight">
            {VIEWS.map((name) => (
              <ViewColumns key={name} name={name} />
            ))}
          </div>
        </Panel>
      </div>
    </Page>
  );
}

function resultColumns({ columns, rows }: Schema["SqlResult"]): Column<unknown[]>[] {
  return columns.map((title, position) => ({
    title,
    numeric: rows.some((row) => typeof row[position] === "number"),
    value: ({ [position]: cell }) => (cell == null || typeof cell === "number" ? cell : valueText(cell)),
    cell: ({ [position]: cell }) => {
      if (cell == null) return <span className="muted">null</span>;
      const text = valueText(cell);
      return /^[0-9a-f]{32}$/.test(text) ? (
        <Link className="link" href={runHref(text)}>
          <code>{text}</code>
        </Link>
      ) : (
        <span title={text}>{text}</span>
      );
    },
  }));
}

/** The columns come from the store itself, when the view is first opened. */
function ViewColumns({ name }: { name: string }) {
  const [isOpen, setIsOpen] = useState(name === VIEWS[0]);
  const query = useQuery({
    queryKey: ["sql columns", name],
    queryFn: () => ask(`SELECT * FROM ${name} LIMIT 0`),
    enabled: isOpen,
    staleTime: Infinity,
  });
  return (
    <details name="view" open={isOpen} onToggle={(event) => setIsOpen(event.currentTarget.open)}>
      <summary>
        <code>{name}</code>
      </summary>
      {isOpen && (
        <Async query={query} height={60}>
          {({ columns }) => (
            <ul className="sql-columns">
              {columns.map((column) => (
                <li key={column}>{column}</li>
              ))}
            </ul>
          )}
        </Async>
      )}
    </details>
  );
}
