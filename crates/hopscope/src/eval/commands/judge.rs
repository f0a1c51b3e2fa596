//! `hopscope judge`.

use std::num::NonZeroU8;
use std::process::ExitCode;

use anyhow::{Context, bail};
use hopscope_eval::{OVERALL, Rubric};
use hopscope_model::{RunStatus, Spend};

use super::{exit_code, in_parallel, is_run_name, print_json};
use crate::cli::*;
use crate::eval::agreement::AgreementReport;
use crate::eval::judging::status::EvaluationStatus;
use crate::eval::judging::{JudgeReport, JudgeRequest};
use crate::search::RunList;

#[derive(clap::Args)]
#[command(mut_arg("terms", |terms| terms.value_name("RUN|FILTER").help("A run's id, the start of one, `last`, or a filter")))]
pub struct JudgeOptions {
    #[command(flatten)]
    runs: FilterArguments,
    /// The model that judges; by default eval.judge of the server's config
    #[arg(long)]
    model: Option<String>,
    /// Only these: quality, goal, thread, agents, drift, or a rubric of the config
    #[arg(long, value_name = "JUDGES", value_delimiter = ',')]
    only: Vec<String>,
    /// A question of your own, scored from 1 to 5
    #[arg(long, value_name = "NAME=QUESTION")]
    rubric: Vec<String>,
    /// For a filter, how many of the newest runs, up to 1,000
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
    /// How many runs at a time
    #[arg(long, short = 'j', default_value = "4")]
    jobs: NonZeroU8,
    /// Judge nothing; show the queue, the judge's cost and its agreement with people
    #[arg(long, conflicts_with_all = ["model", "only", "rubric"])]
    status: bool,
}

pub fn run(options: JudgeOptions, client: &Client) -> anyhow::Result<ExitCode> {
    let wanted = options.runs.text();
    if options.status {
        return status(client, &wanted).map(|()| ExitCode::SUCCESS);
    }
    if wanted.is_empty() {
        bail!("name a run, such as `last`, or a filter, such as since:1h");
    }
    let mut request = JudgeRequest { model: options.model, judges: options.only, ..JudgeRequest::default() };
    for rubric in &options.rubric {
        let (name, prompt) =
            rubric.split_once('=').with_context(|| format!("--rubric takes NAME=QUESTION, not {rubric:?}"))?;
        request.rubrics.insert(name.into(), Rubric { prompt: prompt.into(), agent: None, pass_fail: false });
    }
    let (runs, unjudged) =
        if is_run_name(&wanted) { (vec![wanted.clone()], 0) } else { matching(client, &wanted, options.limit)? };
    let judge =
        |run: &String| client.fetch::<JudgeReport>(client.post(&format!("/api/runs/{run}/judge")).json(&request));
    let reports = in_parallel(&runs, options.jobs, judge)?;
    match (&reports[..], is_run_name(&wanted), client.options.json) {
        ([report], true, true) => print_json(report)?,
        (_, _, true) => print_json(&serde_json::json!({"runs": reports}))?,
        ([report], true, false) => print_report(report),
        _ => print_reports(&reports, unjudged),
    }
    Ok(exit_code(reports.iter().flat_map(|report| &report.scores).all(|score| score.value.is_some())))
}

/// The finished runs, and how many other runs match.
fn matching(client: &Client, filter: &str, limit: usize) -> anyhow::Result<(Vec<String>, u64)> {
    let list: RunList = client.fetch(client.get("/api/runs").query(&[("q", filter)]).query(&[("limit", limit)]))?;
    let finished = list.runs.iter().filter(|run| run.summary.status != RunStatus::Running);
    let runs: Vec<String> = finished.map(|run| run.summary.trace_id.to_string()).collect();
    if runs.is_empty() {
        bail!("no finished run matches {filter}");
    }
    let others = list.total.saturating_sub(runs.len() as u64);
    Ok((runs, others))
}

fn print_report(report: &JudgeReport) {
    let name = |score: &hopscope_model::Score| match score.span_id.and_then(|span| report.agents.get(&span.to_string()))
    {
        Some(agent) => format!("{}: {}", clip(&printable(agent), 24), score.name),
        None => score.name.to_string(),
    };
    let widest = report.scores.iter().map(|score| unicode_width::UnicodeWidthStr::width(name(score).as_str())).max();
    outln!("{BOLD}{}{BOLD:#}", report.trace_id);
    for score in &report.scores {
        let style = match score.value {
            None => YELLOW,
            Some(value) if value < if score.label.is_some() { 1.0 } else { 3.0 } => RED,
            Some(_) => PLAIN,
        };
        let lead = format!("{}  {:>4}  ", fit(&name(score), widest.unwrap_or_default()), score_text(score));
        paragraph(style, &lead, score.reason.as_deref().unwrap_or_default());
    }
    if let Some(drift) = &report.goal_drift {
        paragraph(RED, "goal_drift  ", &drift.message);
    }
    print_spend(&report.spend);
}

fn print_reports(reports: &[JudgeReport], unjudged: u64) {
    let (mut table, mut spend) = (Table::new(["RUN", "OVERALL", "PROBLEMS"]), Spend::default());
    for report in reports {
        let overall = report.scores.iter().find(|score| score.name == OVERALL);
        let failed =
            report.scores.iter().filter(|score| score.value == Some(0.0)).map(|score| format!("{} failed", score.name));
        let unscored = report.scores.iter().find(|score| score.value.is_none()).and_then(|score| score.reason.clone());
        table.row([
            report.trace_id.to_string(),
            or_unknown(overall.map(score_text)),
            failed.chain(unscored).collect::<Vec<_>>().join("; "),
        ]);
        spend += report.spend;
    }
    table.print();
    print_spend(&spend);
    if unjudged > 0 {
        outln!("{DIM}Left out, as still running or past --limit: {}.{DIM:#}", counted(unjudged, "run"));
    }
}

pub fn print_spend(spend: &Spend) {
    if spend.llm_calls > 0 {
        outln!("{DIM}The judge made {}: {}.{DIM:#}", counted(spend.llm_calls, "call"), cost(spend));
    }
}

fn status(client: &Client, filter: &str) -> anyhow::Result<()> {
    let status: EvaluationStatus = client.fetch(client.get("/api/evaluation"))?;
    let agreement: AgreementReport = client.fetch(client.get("/api/evaluation/agreement").query(&[("q", filter)]))?;
    if client.options.json {
        return print_json(&serde_json::json!({"status": status, "agreement": agreement}));
    }
    let cap = if status.capped { "today's cap is reached" } else { "under today's cap" };
    outln!("Default judge: {}", printable(status.judge.as_deref().unwrap_or("none")));
    outln!(
        "{}, {} waiting, {cap} of {}",
        counted(status.online_rules as u64, "online rule"),
        counted(status.queued as u64, "run"),
        status.daily_usd
    );
    let mut days = Table::new(["DAY", "CALLS", "QUEUED", "ON REQUEST"]);
    for day in &status.spend {
        days.row([
            day.day.clone(),
            count(day.queued.llm_calls + day.requested.llm_calls),
            cost(&day.queued),
            cost(&day.requested),
        ]);
    }
    let mut pairs = Table::new(["PEOPLE", "JUDGE", "PAIRS", "AGREE", "KAPPA", "JUDGE KINDER", "JUDGE HARSHER"]);
    for it in &agreement.agreements {
        let all = it.both_good + it.both_bad + it.only_judge_good + it.only_person_good;
        let (rate, kappa) =
            (format!("{:.0}%", 100.0 * it.rate), or_unknown(it.kappa.map(|kappa| format!("{kappa:.2}"))));
        pairs.row([
            it.person_score.to_string(),
            it.judge_score.to_string(),
            count(all),
            rate,
            kappa,
            count(it.only_judge_good),
            count(it.only_person_good),
        ]);
    }
    for (table, is_empty) in [(days, status.spend.is_empty()), (pairs, agreement.agreements.is_empty())] {
        if !is_empty {
            outln!();
            table.print();
        }
    }
    Ok(())
}
