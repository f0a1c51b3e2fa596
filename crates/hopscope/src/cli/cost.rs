//! `hopscope cost`.

use hopscope_model::stats::Figures;

use super::*;
use crate::api::stats::Stats;

#[derive(clap::Args)]
pub struct CostOptions {
    #[command(flatten)]
    filter: FilterArguments,
    /// workflow, agent, model, tool, status, finding, user, thread or attr.KEY
    #[arg(long, default_value = "agent")]
    by: String,
    /// A length of time such as 7d, or a date; adds the change against the period before
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// How many rows, the dearest first
    #[arg(long, short = 'n', default_value_t = 25)]
    limit: usize,
}

pub fn run(options: CostOptions, client: &Client) -> anyhow::Result<()> {
    let mut filter = options.filter.text();
    for (key, time) in [("since", &options.since), ("until", &options.until)] {
        filter.extend(time.as_ref().map(|time| format!(" {key}:{time:?}")));
    }
    let request =
        client.get("/api/stats").query(&[("q", filter.trim()), ("by", &options.by)]).query(&[("limit", options.limit)]);
    client.show(request, |stats: Stats| {
        let mut headings = vec![options.by.to_uppercase(), "COST".into(), "SHARE".into()];
        headings.extend(stats.previous.as_ref().map(|_| "CHANGE".into()));
        headings.extend(["RUNS", "CALLS", "INPUT", "OUTPUT", "CACHED", "ERRORS", "P50", "P95"].map(String::from));
        let mut table = Table::new(headings);
        for group in &stats.groups {
            table.row(cells(
                group.name.as_deref().unwrap_or("(none)"),
                &group.figures,
                group.previous.as_ref(),
                &stats.totals,
            ));
        }
        table.styled_row(BOLD, cells("total", &stats.totals, stats.previous.as_ref(), &stats.totals));
        table.print();
        if stats.group_count > stats.groups.len() {
            eprintln!("{} of {} rows; --limit shows more", stats.groups.len(), count(stats.group_count as u64));
        }
        if stats.totals.spend.unpriced_calls > 0 {
            let unpriced = counted(stats.totals.spend.unpriced_calls, "unpriced call");
            paragraph(YELLOW, "+ ", &format!("leaves out {unpriced}; `hopscope doctor` says why"));
        }
    })
}

fn cells(name: &str, figures: &Figures, previous: Option<&Figures>, totals: &Figures) -> Vec<String> {
    let spend = &figures.spend;
    let percent = |rate: Option<f64>| or_unknown(rate.map(|rate| format!("{:.1}%", 100.0 * rate)));
    let mut cells = vec![name.into(), cost(spend), share(spend.cost_usd, totals.spend.cost_usd)];
    cells.extend(previous.map(|previous| {
        match (spend.cost_usd, previous.spend.cost_usd.filter(|before| before.0 > 0)) {
            (Some(now), Some(before)) => format!("{:+.0}%", 100.0 * (now - before).as_usd() / before.as_usd()),
            (Some(_), None) => "new".into(),
            (None, _) => UNKNOWN.into(),
        }
    }));
    cells.extend([count(figures.runs), count(spend.llm_calls)]);
    cells.extend([spend.usage.input_tokens, spend.usage.output_tokens].map(|tokens| or_unknown(tokens.map(count))));
    cells.extend([
        percent(figures.cache_hit_rate),
        percent(figures.error_rate),
        or_unknown(figures.p50_ms),
        or_unknown(figures.p95_ms),
    ]);
    cells
}
