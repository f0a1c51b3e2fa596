//! `GET /metrics`, in Prometheus's text format.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use hopscope_model::stats::{Dimension, StatsRow};
use hopscope_model::{Money, Spend, StatsQuery, Text};
use hopscope_store::Result;
use utoipa_axum::routes;

use crate::access::{Caller, Reader};
use crate::api::{ApiError, ApiRouter, blocking};
use crate::app::App;
use crate::project::Project;

/// In each project. The cheaper ones are summed under [`OTHER_AGENTS`].
const MAX_AGENTS: usize = 100;
const OTHER_AGENTS: &str = "(other)";

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_metrics))
}

/// What is counted for each project since the server started.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Requests,
    Spans,
    Thinned,
    Expired,
    Erased,
}

/// A name and its help. Counters are those whose names end in `_total`.
type Metric = (&'static str, &'static str);

const COUNTERS: [(Counter, Metric); 5] = [
    (Counter::Requests, ("requests_stored_total", "OTLP requests committed.")),
    (Counter::Spans, ("spans_stored_total", "Spans and log records committed, resends included.")),
    (Counter::Thinned, ("runs_thinned_total", "Runs whose bodies sampling or retention removed.")),
    (Counter::Expired, ("runs_expired_total", "Runs that retention removed.")),
    (Counter::Erased, ("runs_erased_total", "Runs erased on request.")),
];
const REJECTIONS: Metric = ("rejections_total", "Spans rejected; whole requests if the reason begins with request_.");
const REFUSALS: Metric = ("refusals_total", "Connections and requests turned away outside any project.");
const CONNECTIONS: Metric = ("connections", "Open connections.");
const INTAKE: Metric = ("intake_bytes", "Memory reserved for requests in progress.");
const LEADER: Metric = ("leader", "1 if this server does the background work.");
const STORE_UP: Metric = ("store_up", "1 if the project's store answered this scrape.");
const DISK: Metric = ("disk_bytes", "The size of the stored data.");
const RUNS: Metric = ("runs", "Stored runs.");
const FINDINGS: Metric = ("runs_with_finding", "Stored runs that have a finding of this kind.");
const AGENT_COST: Metric = ("agent_cost_usd", "The cost of the agent's own priced calls in stored runs.");
const AGENT_CALLS: Metric = ("agent_llm_calls", "The agent's own model calls in stored runs.");
const AGENT_TOKENS: Metric = ("agent_tokens", "The tokens of the agent's own calls in stored runs.");

/// Prometheus metrics: of the key's project, or of every project and the server itself
#[utoipa::path(get, path = "/metrics", tag = "operation", responses((status = 200, body = String, content_type = "text/plain")))]
async fn get_metrics(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    caller: Caller,
) -> Result<impl IntoResponse, ApiError> {
    let text = blocking(move || {
        let mut page = Page::default();
        if caller.all_projects {
            page.add_server(&app);
        }
        for project in if caller.all_projects { app.projects() } else { vec![project] } {
            page.add_counters(&app, &project);
            // The counters matter most when the store is down.
            let is_up = page.add_stored(&project).is_ok();
            page.add(STORE_UP, &[("project", project.name.as_str())], u8::from(is_up));
        }
        Ok(page.into_text())
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await?))
}

/// Each metric's lines, which the format wants together.
#[derive(Default)]
struct Page(BTreeMap<Metric, String>);

impl Page {
    fn add_server(&mut self, app: &App) {
        self.add(CONNECTIONS, &[], app.operation.connections.load(Ordering::Relaxed));
        self.add(INTAKE, &[], app.intake.reserved_bytes());
        self.add(LEADER, &[], u8::from(app.background.is_leader()));
        for (reason, count) in app.operation.refusals.lock().iter() {
            self.add(REFUSALS, &[("reason", reason)], count);
        }
    }

    fn add_counters(&mut self, app: &App, project: &Project) {
        let label = ("project", project.name.as_str());
        for (counter, metric) in COUNTERS {
            let count = app.operation.counters.lock().get(&(counter, project.name.clone())).copied();
            self.add(metric, &[label], count.unwrap_or_default());
        }
        for (reason, rejections) in project.rejections() {
            self.add(REJECTIONS, &[label, ("reason", reason)], rejections.count);
        }
    }

    /// These are gauges, because late spans, new prices and removals move them both ways.
    fn add_stored(&mut self, project: &Project) -> Result<()> {
        let label = ("project", project.name.as_str());
        let by = |dimension| project.store.stats(&StatsQuery { group_by: Some(dimension), ..StatsQuery::default() });
        self.add(DISK, &[label], project.store.disk_bytes()?);
        for (metric, name, dimension) in [(RUNS, "status", Dimension::Status), (FINDINGS, "kind", Dimension::Finding)] {
            for row in by(dimension)? {
                if let Some(group) = &row.group {
                    self.add(metric, &[label, (name, group)], row.figures.runs);
                }
            }
        }
        for (agent, spend) in dearest_agents(by(Dimension::Agent)?) {
            let agent = ("agent", agent.as_str());
            self.add(AGENT_CALLS, &[label, agent], spend.llm_calls);
            if let Some(cost) = spend.cost_usd.map(Money::as_usd) {
                self.add(AGENT_COST, &[label, agent], cost);
            }
            for (direction, tokens) in [("input", spend.usage.input_tokens), ("output", spend.usage.output_tokens)] {
                if let Some(tokens) = tokens {
                    self.add(AGENT_TOKENS, &[label, agent, ("direction", direction)], tokens);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, metric: Metric, labels: &[(&str, &str)], value: impl Display) {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let labels: Vec<_> = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        *self.0.entry(metric).or_default() += &format!("hopscope_{}{labels} {value}\n", metric.0);
    }

    fn into_text(self) -> String {
        let family = |((name, help), lines): (Metric, String)| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            format!("# HELP hopscope_{name} {help}\n# TYPE hopscope_{name} {kind}\n{lines}")
        };
        self.0.into_iter().map(family).collect()
    }
}

/// Calls outside every agent have the empty name.
fn dearest_agents(mut rows: Vec<StatsRow>) -> BTreeMap<Text, Spend> {
    rows.sort_by_key(|row| Reverse((row.figures.spend.cost_usd, row.figures.spend.llm_calls)));
    let mut agents = BTreeMap::<Text, Spend>::new();
    for (rank, row) in rows.into_iter().enumerate() {
        let name = if rank < MAX_AGENTS { row.group.unwrap_or_default() } else { OTHER_AGENTS.into() };
        *agents.entry(name).or_default() += row.figures.spend;
    }
    agents
}
