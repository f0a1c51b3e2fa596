//! `hopscope check`.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use hopscope_eval::{Case, Expected, Limits, OVERALL, Outcome, read_cases};
use hopscope_model::filter::{Term, Test};
use hopscope_model::{Filter, Nanos, Spend, TraceId};

use super::junit::{self, TestCase};
use super::replay::{Changes, named_score};
use super::{dataset, exit_code, finite, in_parallel, judge, print_json, read_file, write_file};
use crate::cli::*;
use crate::eval::gate::CheckedRuns;
use crate::eval::replay::{ReplayReport, ReplayRequest};
use crate::search::RunList;
use crate::{alerts, clock};

/// Lists are at most this far behind.
const LIST_LAG: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(mut_group("Changes", |changes| changes.requires("dataset")))]
pub struct CheckOptions {
    #[command(flatten)]
    runs: FilterArguments,
    /// A filter that every run must match, such as 'cost<0.5 tool:search'
    #[arg(long, value_name = "FILTER", allow_hyphen_values = true)]
    expect: Option<String>,
    /// How long to wait for the runs to arrive and settle
    #[arg(long, default_value = "30s")]
    wait: Nanos,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Try the alert rules on past runs instead
    #[arg(long, conflicts_with_all = ["terms", "dataset", "expect", "junit"])]
    rules: bool,
    /// The config whose rules to try
    #[arg(long, value_name = "FILE", requires = "rules")]
    config: Option<PathBuf>,
    /// Replay a dataset: its name on the server, or a .jsonl file
    #[arg(long, conflicts_with_all = ["terms", "expect"], help_heading = "Dataset")]
    dataset: Option<String>,
    #[command(flatten, next_help_heading = "Dataset")]
    changes: Changes,
    /// Compare with the results in this file, and not with the recordings
    #[arg(long, value_name = "FILE", requires = "dataset")]
    baseline: Option<PathBuf>,
    /// Write the results, for --baseline
    #[arg(long, value_name = "FILE", requires = "dataset")]
    save_baseline: Option<PathBuf>,
    /// The points that a score from 1 to 5 may lose [default: 0.5]
    #[arg(long, value_name = "POINTS", requires = "dataset", value_parser = finite)]
    tolerance: Option<f64>,
    /// The least overall score that passes
    #[arg(long, value_name = "SCORE", requires = "dataset", value_parser = finite)]
    min_score: Option<f64>,
    /// The most that a case's cost may rise
    #[arg(long, value_name = "PERCENT", requires = "dataset", value_parser = finite)]
    max_cost_increase: Option<f64>,
    /// How many cases at a time
    #[arg(long, short = 'j', default_value = "4")]
    jobs: NonZeroU8,
}

pub fn run(options: CheckOptions, client: &Client) -> anyhow::Result<ExitCode> {
    if options.rules {
        return alerts::check_rules(client, options.config.as_deref());
    }
    let tests = match &options.dataset {
        Some(name) => check_dataset(&options, client, name)?,
        None => check_runs(&options, client)?,
    };
    if let Some(file) = &options.junit {
        write_file(file, junit::render(options.dataset.as_deref().unwrap_or("runs"), &tests))?;
    }
    let failed: Vec<&TestCase> = tests.iter().filter(|test| !test.problems.is_empty()).collect();
    if !client.options.json {
        for test in &failed {
            outln!("\n{BOLD}{}{BOLD:#}  {DIM}{}{DIM:#}", test.name, test.link);
            test.problems.iter().for_each(|problem| paragraph(RED, "  - ", problem));
        }
        let style = if failed.is_empty() { GREEN } else { RED };
        outln!("\n{style}{} passed, {} failed{style:#}", tests.len() - failed.len(), failed.len());
    }
    Ok(exit_code(failed.is_empty()))
}

fn add_row(table: &mut Table, problems: &[String], cells: impl IntoIterator<Item = String>) {
    let (style, verdict) = if problems.is_empty() { (PLAIN, "pass") } else { (RED, "FAIL") };
    table.styled_row(style, std::iter::once(verdict.into()).chain(cells));
}

fn check_runs(options: &CheckOptions, client: &Client) -> anyhow::Result<Vec<TestCase>> {
    let filter = options.runs.text();
    let checked = check_once_settled(options, client, &filter)?;
    if checked.runs.is_empty() {
        bail!("no run matches {filter:?}, so nothing was checked");
    }
    let mut table = Table::new(["", "RUN", "WORKFLOW", "TIME", "COST", "QUERY"]);
    for it in &checked.runs {
        let run = &it.run;
        let cells = [
            run.trace_id.to_string(),
            run.workflow.to_string(),
            run.duration_ms.to_string(),
            cost(&run.spend()),
            or_unknown(run.query.as_ref()),
        ];
        add_row(&mut table, &it.problems, cells);
    }
    if client.options.json {
        print_json(&checked)?
    } else {
        table.print()
    }
    let tests = checked.runs.into_iter().map(|it| TestCase {
        group: it.run.workflow.to_string(),
        name: it.run.trace_id.to_string(),
        time: it.run.duration_ms,
        link: format!("{}/runs/{}", client.url(), it.run.trace_id),
        problems: it.problems,
    });
    Ok(tests.collect())
}

/// Waits until there are runs, and all have settled. The check itself reports what is still amiss after `--wait`.
fn check_once_settled(options: &CheckOptions, client: &Client, filter: &str) -> anyhow::Result<CheckedRuns> {
    let any = |filter: &str| -> anyhow::Result<bool> {
        Ok(!client.fetch::<RunList>(client.get("/api/runs").query(&[("q", filter), ("limit", "1")]))?.runs.is_empty())
    };
    let check = || -> anyhow::Result<CheckedRuns> {
        client.fetch(client.get("/api/check").query(&[("q", Some(filter)), ("expect", options.expect.as_deref())]))
    };
    let (began, mut pause) = (Instant::now(), if names_its_run(filter) { Duration::ZERO } else { LIST_LAG });
    while let Some(left) = options.wait.to_std().checked_sub(began.elapsed()) {
        std::thread::sleep(left.min(pause));
        pause = LOOK_EVERY;
        if any(filter)? && !any(&format!("{filter} is:open"))? {
            // Unlike a list, the check shows a span that has just reopened its run.
            let checked = check()?;
            if checked.runs.iter().all(|it| it.run.settled) {
                return Ok(checked);
            }
        }
    }
    check()
}

/// Any other filter may also match a run that has arrived and is not listed yet.
fn names_its_run(filter: &str) -> bool {
    let is_whole_id =
        |term: &Term| !term.negated && matches!(&term.test, Test::IdPrefix(id) if id.parse::<TraceId>().is_ok());
    Filter::parse(filter, clock::now()).is_ok_and(|filter| filter.terms.iter().any(is_whole_id))
}

fn check_dataset(options: &CheckOptions, client: &Client, name: &str) -> anyhow::Result<Vec<TestCase>> {
    let cases = load(client, name)?;
    let baselines: BTreeMap<String, Outcome> = match &options.baseline {
        Some(file) => {
            serde_json::from_str(&read_file(file)?).with_context(|| format!("{} is no baseline", file.display()))?
        }
        None => BTreeMap::new(),
    };
    let limits = Limits {
        tolerance: options.tolerance,
        min_score: options.min_score,
        max_cost_increase: options.max_cost_increase,
    };
    let request = ReplayRequest { limits, ..options.changes.request()? };
    options.changes.admit(&cases)?;
    let reports = in_parallel(&cases, options.jobs, |case| {
        let request = ReplayRequest { baseline: baselines.get(&case.id).cloned(), ..request.clone() };
        options.changes.replay(client, case, request).with_context(|| format!("case {}", case.id))
    })?;
    if let Some(file) = &options.save_baseline {
        let results: BTreeMap<&String, &Outcome> =
            reports.iter().map(|report| (&report.case_id, &report.after)).collect();
        write_file(file, serde_json::to_string_pretty(&results)? + "\n")?;
    }
    if client.options.json {
        print_json(&serde_json::json!({"cases": reports}))?
    } else {
        print_cases(&cases, &reports)
    }
    let tests = reports.into_iter().map(|report| TestCase {
        group: report.agent.as_deref().unwrap_or(name).into(),
        name: report.case_id,
        time: report.after.model_ms.unwrap_or_default(),
        problems: report.regressions,
        link: format!("{}/runs/{}", client.url(), report.trace_id),
    });
    Ok(tests.collect())
}

fn load(client: &Client, name: &str) -> anyhow::Result<Vec<Case>> {
    let lines = if name.ends_with(".jsonl") || name.contains(std::path::is_separator) {
        read_file(Path::new(name))?
    } else {
        client.send(client.get(&(dataset::path(name) + "/export")))?.text()?
    };
    let cases = read_cases(&lines).with_context(|| name.to_owned())?;
    if cases.is_empty() {
        bail!("{name} has no cases, so nothing was checked");
    }
    Ok(cases)
}

fn print_cases(cases: &[Case], reports: &[ReplayReport]) {
    let (mut table, mut judged) =
        (Table::new(["", "CASE", "AGENT", "OVERALL", "COST", "MODEL TIME"]), Spend::default());
    for report in reports {
        let change = |cell: &dyn Fn(&Outcome) -> String| format!("{} → {}", cell(&report.before), cell(&report.after));
        let changes = [
            change(&|it| named_score(it, OVERALL)),
            change(&|it| cost(&it.spend)),
            change(&|it| or_unknown(it.model_ms)),
        ];
        add_row(
            &mut table,
            &report.regressions,
            [clip(&report.case_id, 24), or_unknown(report.agent.as_ref())].into_iter().chain(changes),
        );
        judged += report.judge_spend;
    }
    table.print();
    judge::print_spend(&judged);
    let unread = cases.iter().filter(|case| case.expected == Expected::default()).count();
    if judged.llm_calls == 0 && unread > 0 {
        outln!(
            "{YELLOW}With no judge and nothing expected, the output of {} was not assessed.{YELLOW:#}",
            counted(unread as u64, "case")
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_id_names_a_run() {
        let id = "0af7651916cd43dd8448eb211c80319c";
        assert!(names_its_run(&format!("is:any id:{id}")));
        for filter in [&format!("-id:{id}"), &format!("id:{}", &id[..31]), &format!("thread:{id}"), ""] {
            assert!(!names_its_run(filter), "{filter}");
        }
    }
}
