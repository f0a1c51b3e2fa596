import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { CircleCheck } from "lucide-react";
import { Link } from "wouter";
import { api, body, type Schema } from "../../api/client";
import { FilterBar } from "../../components/FilterBar";
import { Page } from "../../components/Layout";
import { Async, Empty } from "../../components/States";
import { count, plural } from "../../lib/format";
import { runHref, useFilter } from "../../lib/url";

const TITLES: Record<Schema["SymptomKind"], string> = {
  double_instrumentation: "Calls reported twice",
  dropped_attributes: "Attributes dropped",
  truncated_bodies: "Bodies cut short",
  no_usage: "No token counts",
  no_content: "No messages",
  unpriced_model: "Models without a price",
  lost_context: "Lost trace context",
  rejected_spans: "Telemetry turned away",
};

const SETTING = /(\b[A-Z]+_[A-Z_]+(?:=[\w/]+)?|\bgen_ai\.[\w.]*\w|\bhopscope\.toml)/;

const withSettings = (text: string) =>
  text.split(SETTING).map((part, position) => (position % 2 ? <code key={position}>{part}</code> : part));

export default function HealthPage() {
  const [q, setQ] = useFilter();
  const query = useQuery({
    queryKey: ["doctor", q],
    queryFn: () => body(api.GET("/api/doctor", { params: { query: { q } } })),
    placeholderData: keepPreviousData,
  });
  return (
    <Page title="Instrumentation health" controls={<FilterBar q={q} onChange={setQ} />}>
      <Async query={query}>
        {({ problems }) =>
          problems.length === 0 ? (
            <Empty icon={CircleCheck} title="Nothing to fix">
              No run here shows a fault in its instrumentation.
            </Empty>
          ) : (
            [...Map.groupBy(problems, (problem) => problem.kind)].map(([kind, group]) => (
              <section key={kind} className="panel">
                <header>
                  <h2>{TITLES[kind]}</h2>
                </header>
                <ul className="entries">
                  {group.map((problem) => (
                    <li key={problem.subject} className="row top">
                      <div className="grow stack tight">
                        <span>{problem.message}</span>
                        <span className="muted">{withSettings(problem.fix)}</span>
                      </div>
                      <small className="number">
                        {problem.runs > 0
                          ? `${plural(problem.count, "span")} in ${plural(problem.runs, "run")}`
                          : `${count(problem.count)} refused`}
                      </small>
                      {problem.example && (
                        <Link className="button" href={runHref(problem.example)}>
                          Example
                        </Link>
                      )}
                    </li>
                  ))}
                </ul>
              </section>
            ))
          )
        }
      </Async>
    </Page>
  );
}
