//! `hopscope runs`.

use anstyle::Style;
use hopscope_model::{RunStatus, RunSummary};

use super::*;
use crate::search::RunList;

/// Enough of an id to be unique among millions of runs.
pub const SHORT_ID: usize = 12;

#[derive(clap::Args)]
pub struct FilterArguments {
    /// Terms such as agent:researcher 'cost>0.5' since:24h "free text"; put -- before a negated one
    #[arg(value_name = "FILTER")]
    terms: Vec<String>,
}

impl FilterArguments {
    /// One argument is a whole filter. Among several, the shell has taken the quotes off, so they go back on.
    pub fn text(&self) -> String {
        let requoted = |term: &String| {
            if self.terms.len() == 1 || !term.contains(' ') || term.contains(['"', '<', '>']) {
                return term.clone();
            }
            match term.split_once(':').filter(|(key, _)| !key.contains(' ')) {
                Some((key, value)) => format!("{key}:\"{value}\""),
                None => format!("\"{term}\""),
            }
        };
        self.terms.iter().map(requoted).collect::<Vec<_>>().join(" ")
    }
}

#[derive(clap::Args)]
pub struct RunsOptions {
    #[command(flatten)]
    filter: FilterArguments,
    /// How many runs, up to 1,000
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
    /// What to sort by, largest first
    #[arg(long, default_value = "start_time",
        value_parser = ["start_time", "duration", "cost", "tokens", "score", "findings", "agents", "status", "workflow", "query"])]
    sort: String,
    /// Smallest first
    #[arg(long)]
    ascending: bool,
    /// Go on from where an earlier page ended
    #[arg(long)]
    cursor: Option<String>,
    /// Print runs and alerts as they happen
    #[arg(long, short, conflicts_with_all = ["limit", "sort", "ascending", "cursor"])]
    follow: bool,
}

pub fn run(options: RunsOptions, client: &Client) -> anyhow::Result<()> {
    let filter = options.filter.text();
    if options.follow {
        return follow::follow(client, &filter);
    }
    let order = if options.ascending { "asc" } else { "desc" };
    let request = client.get("/api/runs").query(&[("q", filter.as_str()), ("sort", &options.sort), ("order", order)]);
    let request = request.query(&[("limit", options.limit)]).query(&[("cursor", options.cursor)]);
    client.show(request, |list: RunList| {
        if list.runs.is_empty() && list.next_cursor.is_none() {
            let hint = format!("No runs yet. Send some with OTEL_EXPORTER_OTLP_ENDPOINT={}", client.url());
            return eprintln!("{}", if filter.is_empty() { &hint } else { "No run matches." });
        }
        let lines = run_table(list.runs.iter().map(|run| &run.summary)).lines(width());
        outln!("{}", lines[0]);
        for (line, run) in lines[1..].iter().zip(&list.runs) {
            outln!("{line}");
            if let Some(hit) = &run.hit {
                paragraph(DIM, &format!("  span {}  ", hit.span_id), &hit.snippet);
            }
        }
        if let Some(cursor) = list.next_cursor {
            print_next_page(list.runs.len(), list.total, list.total_capped, &cursor);
        }
    })
}

pub fn run_table<'a>(runs: impl Iterator<Item = &'a RunSummary>) -> Table {
    let mut table = Table::new(["RUN", "STARTED", "STATUS", "TIME", "TOKENS", "COST", "WORKFLOW", "FINDINGS", "QUERY"]);
    for run in runs {
        table.styled_row(
            style_of(run),
            [
                &run.trace_id.to_string()[..SHORT_ID],
                &local_time(run.start_time),
                run.status.as_str(),
                &run.duration_ms.to_string(),
                &or_unknown(run.total_tokens.map(count)),
                &cost(&run.spend()),
                &run.workflow,
                &run.finding_kinds.iter().map(|kind| kind.as_str()).collect::<Vec<_>>().join(","),
                run.query.as_deref().unwrap_or_default(),
            ],
        );
    }
    table
}

pub fn style_of(run: &RunSummary) -> Style {
    match run.status {
        RunStatus::Error => RED,
        _ if !run.finding_kinds.is_empty() => YELLOW,
        _ => PLAIN,
    }
}
