//! `hopscope replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use hopscope_eval::{Case, Ending, Outcome, ToolUse};
use hopscope_model::{Nanos, RunDiff, Text};
use similar::{ChangeTag, TextDiff};

use super::{exit_code, judge, print_json, program, read_file};
use crate::cli::*;
use crate::eval::replay::{ReplayReport, ReplayRequest};

#[derive(clap::Args)]
pub struct ReplayOptions {
    /// A run's id, the start of one, or `last`
    run: String,
    /// The agent to run again; by default the one that failed, else the one that answered
    #[arg(long, conflicts_with = "span")]
    agent: Option<String>,
    /// One invocation of an agent, or one model call alone
    #[arg(long)]
    span: Option<String>,
    #[command(flatten)]
    changes: Changes,
}

/// What is done otherwise than in the recording.
#[derive(clap::Args)]
pub struct Changes {
    /// The model to run, if not the recorded one
    #[arg(long)]
    model: Option<String>,
    /// A file to take the place of the system prompt
    #[arg(long, value_name = "FILE")]
    prompt: Option<PathBuf>,
    /// Run your own code: it gets the input as JSON on stdin, and a trace context in TRACEPARENT
    #[arg(long, value_name = "COMMAND")]
    exec: Option<String>,
    /// How long your code may take
    #[arg(long, default_value = "10m", requires = "exec")]
    timeout: Nanos,
    /// Answer a tool call whose arguments are new with that tool's next recorded result
    #[arg(long, conflicts_with = "exec")]
    loose: bool,
    /// Go on although the input was truncated, redacted or thinned
    #[arg(long)]
    force: bool,
    /// The model that scores both sides; by default eval.judge of the server's config
    #[arg(long, value_name = "MODEL")]
    judge: Option<String>,
    /// Call no judge
    #[arg(long, conflicts_with = "judge")]
    no_judge: bool,
}

impl Changes {
    pub fn request(&self) -> anyhow::Result<ReplayRequest> {
        Ok(ReplayRequest {
            model: self.model.clone(),
            prompt: self.prompt.as_deref().map(read_file).transpose()?,
            loose: self.loose,
            force: self.force,
            judge_model: self.judge.clone(),
            no_judge: self.no_judge,
            ..ReplayRequest::default()
        })
    }

    /// Names what is missing from the cases' input, before any of them is sent.
    pub fn admit(&self, cases: &[Case]) -> anyhow::Result<()> {
        for case in cases {
            case.gaps
                .iter()
                .for_each(|gap| anstream::eprintln!("{YELLOW}warning:{YELLOW:#} case {}: {}", case.id, printable(gap)));
        }
        if !self.force && cases.iter().any(|case| !case.gaps.is_empty()) {
            bail!("nothing was sent; --force replays incomplete input anyway");
        }
        Ok(())
    }

    pub fn replay(&self, client: &Client, case: &Case, request: ReplayRequest) -> anyhow::Result<ReplayReport> {
        let mut request = ReplayRequest { case: Some(case.clone()), ..request };
        request.program = self
            .exec
            .as_ref()
            .map(|command| program::run(client, command, self.timeout, case, &request))
            .transpose()?;
        client.fetch(client.post("/api/replays").json(&request))
    }
}

pub fn run(options: ReplayOptions, client: &Client) -> anyhow::Result<ExitCode> {
    let (changes, selection) = (options.changes, [("agent", options.agent), ("span_id", options.span)]);
    let case: Case =
        client.fetch(client.get(&format!("/api/runs/{}/case", segment(&options.run))).query(&selection))?;
    changes.admit(std::slice::from_ref(&case))?;
    let report = changes.replay(client, &case, changes.request()?)?;
    if client.options.json {
        print_json(&report)?;
    } else {
        print_report(&report);
        // Only a whole run's program has the same steps to set against the original's.
        if let Some(source) = case
            .source
            .filter(|_| changes.exec.is_some() && case.recorded_run.is_some() && report.after.spend.llm_calls > 0)
        {
            outln!();
            print_diff(
                &client.fetch::<RunDiff>(
                    client.get("/api/diff").query(&[("a", source.trace_id), ("b", report.trace_id)]),
                )?,
            );
        }
        outln!("{DIM}{}/runs/{}{DIM:#}", client.url(), report.trace_id);
    }
    Ok(exit_code(report.ending == Ending::Completed))
}

fn print_report(report: &ReplayReport) {
    let (before, after) = (&report.before, &report.after);
    let subject =
        report.agent.as_ref().filter(|_| report.model.is_some()).map(|agent| format!(" of {}", printable(agent)));
    outln!("{BOLD}Replay{}{BOLD:#}  {}", subject.unwrap_or_default(), report.trace_id);
    report.caveats.iter().for_each(|caveat| paragraph(YELLOW, "note  ", caveat));
    if let Some(error) = &after.error {
        paragraph(RED, if report.ending == Ending::Diverged { "diverged  " } else { "failed  " }, error);
    }
    if let Some(used) = &report.divergence {
        paragraph(RED, "at  ", &call_text(used));
        if before.tool_uses.iter().any(|recorded| recorded.tool == used.tool && recorded.result.is_some()) {
            outln!("{DIM}--loose answers such a call with the tool's next recorded result.{DIM:#}");
        }
    }
    outln!();
    figures(report).print();
    let calls = |outcome: &Outcome| outcome.tool_uses.iter().map(call_text).collect::<Vec<_>>().join("\n");
    print_changes("Tool calls", &calls(before), &calls(after));
    print_changes("Output", before.output.as_deref().unwrap_or_default(), after.output.as_deref().unwrap_or_default());
    outln!();
    for score in after.scores.iter().filter(|score| score.value.is_none_or(|value| value == 0.0)) {
        paragraph(RED, &format!("{}  ", score.name), score.reason.as_deref().unwrap_or_default());
    }
    judge::print_spend(&report.judge_spend);
}

/// Spacing is evened out, so that it does not show as a change.
fn call_text(used: &ToolUse) -> String {
    let arguments = serde_json::from_str::<serde_json::Value>(&used.arguments)
        .map_or(used.arguments.clone(), |json| json.to_string());
    printable(&format!("{}({arguments})", used.tool))
}

fn figures(report: &ReplayReport) -> Table {
    let mut table = Table::new(["", "RECORDED", "REPLAY"]);
    table.row(["model".into(), or_unknown(report.recorded_model.as_ref()), or_unknown(report.model.as_ref())]);
    let mut row = |name: &str, cell: &dyn Fn(&Outcome) -> String| {
        table.row([name.into(), cell(&report.before), cell(&report.after)])
    };
    row("model calls", &|it| count(it.spend.llm_calls));
    row("tokens", &|it| or_unknown(it.spend.usage.total().map(count)));
    row("cost", &|it| cost(&it.spend));
    row("model time", &|it| or_unknown(it.model_ms));
    let mut names: Vec<&Text> = Vec::new();
    for score in report.after.scores.iter().chain(&report.before.scores) {
        if !names.contains(&&score.name) {
            names.push(&score.name);
            row(&score.name, &|it| named_score(it, &score.name));
        }
    }
    table
}

/// The worst, if several agents have one.
pub fn named_score(outcome: &Outcome, name: &str) -> String {
    let named = outcome.scores.iter().filter(|score| score.name == name);
    or_unknown(named.min_by(|a, b| a.value.unwrap_or_default().total_cmp(&b.value.unwrap_or_default())).map(score_text))
}

fn print_changes(heading: &str, before: &str, after: &str) {
    if before.is_empty() && after.is_empty() {
        return;
    }
    outln!("\n{BOLD}{heading}{BOLD:#}{}", if before == after { " (the same)" } else { "" });
    let (before, after): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_slices(&before, &after);
    for change in diff.iter_all_changes() {
        let style = match change.tag() {
            ChangeTag::Delete => RED,
            ChangeTag::Insert => GREEN,
            ChangeTag::Equal => PLAIN,
        };
        outln!("{style}{} {}{style:#}", change.tag(), printable(change.value()));
    }
}
