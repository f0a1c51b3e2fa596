//! `hopscope show`: the verdict, the tree, and time and cost per agent.

use hopscope_model::{Finding, Hop, HopOutcome, Message, MessagePart, Relation, Run, RunStatus, Spend};

use super::*;
use crate::api::spans::SpanDetail;

/// Beyond this many, a section says how many more there are.
const MAX_ROWS: usize = 40;

#[derive(clap::Args)]
pub struct ShowOptions {
    /// A trace id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// Show it as one tree with the runs that it is linked to
    #[arg(long)]
    linked: bool,
    /// Show every span, with its id, and fold nothing away
    #[arg(long)]
    all: bool,
    /// Show one span's prompt and result instead
    #[arg(long, value_name = "ID", conflicts_with_all = ["linked", "all"])]
    span: Option<String>,
}

pub fn run(options: ShowOptions, client: &Client) -> anyhow::Result<()> {
    let path = format!("/api/runs/{}", segment(&options.run));
    match options.span {
        Some(span) => client.show(client.get(&format!("{path}/spans/{}", segment(&span))), |span| print_span(&span)),
        None => client.show(client.get(&path).query(&[("linked", options.linked)]), |run| print_run(&run, options.all)),
    }
}

pub fn print_run(run: &Run, all: bool) {
    let most = if all { usize::MAX } else { MAX_ROWS };
    print_heading(run);
    print_verdict(run, most);
    outln!();
    waterfall::print(run, all);
    print_agents(run, most);
    print_hops(&run.hops, most);
    let time = &run.time;
    outln!();
    paragraph(
        DIM,
        "Critical path  ",
        &format!(
            "model {}, tools {}, coordination {}, other {}; {} of work in {}",
            time.model_ms, time.tool_ms, time.coordination_ms, time.other_ms, time.summed_ms, time.wall_ms
        ),
    );
    if !run.scores.is_empty() {
        let scores = run.scores.iter().take(most).map(|score| format!("{} {}", score.name, score_text(score)));
        paragraph(DIM, "Scores         ", &scores.collect::<Vec<_>>().join(", "));
    }
}

fn print_heading(run: &Run) {
    let summary = &run.summary;
    let style = match summary.status {
        RunStatus::Ok => GREEN,
        RunStatus::Error => RED,
        RunStatus::Running | RunStatus::Incomplete => YELLOW,
    };
    let title = format!("{} {} {}", summary.workflow, summary.trace_id, local_time(summary.start_time));
    paragraph(style.bold(), &format!("{}  ", summary.status.as_str()), &title);
    if let Some(query) = &summary.query {
        paragraph(DIM, "> ", query);
    }
    let mut facts =
        vec![summary.duration_ms.to_string(), cost(&summary.spend()), counted(summary.llm_calls, "model call")];
    facts.extend(summary.total_tokens.map(|tokens| counted(tokens, "token")));
    facts.push(counted(summary.span_count, "span"));
    facts.extend((summary.error_count > 0).then(|| counted(summary.error_count, "error")));
    facts.extend((summary.unpriced_calls > 0).then(|| counted(summary.unpriced_calls, "unpriced call")));
    facts.retain(|fact| fact != UNKNOWN);
    paragraph(PLAIN, "", &facts.join(" · "));
}

fn print_verdict(run: &Run, most: usize) {
    if run.failure.is_some() || !run.findings.is_empty() || !run.linked_runs.is_empty() {
        outln!();
    }
    if let Some(failure) = &run.failure {
        let span = run.spans.iter().find(|span| span.span_id == failure.span_id);
        let mut place = span.map_or(String::new(), |span| span.name.to_string());
        place.extend(failure.agent.as_ref().map(|agent| format!(" in {agent}")));
        let hop = failure.hop.and_then(|hop| run.hops.get(hop));
        place.extend(hop.map(|hop| format!(", on the hop from {}", hop.from)));
        place.extend((failure.attempts.len() > 1).then(|| format!(", after {} attempts", failure.attempts.len())));
        paragraph(RED.bold(), "first cause  ", &format!("{place}: {} (span {})", failure.message, failure.span_id));
        if let Some(input) = &failure.input {
            paragraph(DIM, "its input    ", input);
        }
    }
    for finding in run.findings.iter().take(most) {
        paragraph(YELLOW.bold(), &format!("{}  ", finding.kind.as_str()), &describe(finding));
    }
    print_rest(run.findings.len(), most);
    for link in run.linked_runs.iter().take(most) {
        let relation = if link.relation == Relation::Parent { "is part of" } else { "goes on in" };
        let evidence = name_of(link.evidence).replace('_', " ");
        paragraph(
            DIM,
            "linked  ",
            &format!("This run {relation} {} (by {evidence}); --linked shows them as one.", link.trace_id),
        );
    }
}

fn describe(finding: &Finding) -> String {
    let mut notes: Vec<String> = finding.cost_usd.iter().map(ToString::to_string).collect();
    notes.extend(finding.time_ms.map(|time| time.to_string()));
    notes.push(format!("span {}", finding.span_id));
    format!("{} ({})", finding.message, notes.join(", "))
}

fn print_agents(run: &Run, most: usize) {
    if run.agents.is_empty() {
        return;
    }
    let mut table = Table::new(["AGENT", "COST", "SHARE", "WITH NESTED", "TIME", "CALLS", "INPUT", "OUTPUT", "TOOLS"]);
    let mut row = |name: &str, own: &Spend, inclusive: &Spend, time: String, tools: String| {
        let [input, output] =
            [own.usage.input_tokens, own.usage.output_tokens].map(|tokens| or_unknown(tokens.map(count)));
        let share = share(own.cost_usd, run.summary.cost_usd);
        table.row([name.into(), cost(own), share, cost(inclusive), time, count(own.llm_calls), input, output, tools]);
    };
    for agent in run.agents.iter().take(most) {
        let name = if agent.invocations > 1 {
            format!("{} ×{}", agent.name, agent.invocations)
        } else {
            agent.name.to_string()
        };
        row(&name, &agent.own, &agent.inclusive, agent.own_duration_ms.to_string(), count(agent.tool_calls));
    }
    if run.unattributed != Spend::default() {
        row("(unattributed)", &run.unattributed, &run.unattributed, UNKNOWN.into(), UNKNOWN.into());
    }
    outln!();
    table.print();
    print_rest(run.agents.len(), most);
}

fn print_hops(hops: &[Hop], most: usize) {
    if hops.is_empty() {
        return;
    }
    let mut table = Table::new(["HOP", "KIND", "GAP", "OUTCOME", "GOAL"]);
    for hop in hops.iter().take(most) {
        let (style, outcome) = match hop.outcome {
            HopOutcome::Ok => (PLAIN, "ok".into()),
            HopOutcome::Repaired => (YELLOW, format!("ok at try {}", hop.attempts)),
            HopOutcome::Unanswered => (YELLOW, "unanswered".into()),
            HopOutcome::Invalid => (RED, "invalid".into()),
            HopOutcome::Failed => (RED, "failed".into()),
        };
        let goal = hop.goal.as_deref().unwrap_or_default();
        table.styled_row(
            style,
            [&format!("{} → {}", hop.from, hop.to), &name_of(hop.kind), &or_unknown(hop.gap_ms), &outcome, goal],
        );
    }
    outln!();
    table.print();
    print_rest(hops.len(), most);
}

fn print_rest(total: usize, most: usize) {
    if total > most {
        outln!("{DIM}… and {} more; --all shows them{DIM:#}", count((total - most) as u64));
    }
}

fn print_span(SpanDetail { span, content, start_time }: &SpanDetail) {
    let section = |title: &str, text: &str| outln!("\n{BOLD}{}{BOLD:#}\n{}", printable(title), printable_lines(text));
    let mut facts = vec![span.name.to_string(), local_time(*start_time), or_unknown(span.duration_ms)];
    facts.extend(span.agent.as_ref().map(|agent| format!("agent {agent}")));
    if let Some(call) = &span.call {
        facts.extend(call.usage.total().map(|tokens| counted(tokens, "token")));
        facts.extend(call.cost_usd.map(|cost| cost.to_string()));
        facts.extend(call.not_counted.as_ref().map(|reason| format!("not counted: {reason}")));
    }
    paragraph(BOLD, &format!("{}  ", span.kind.as_str()), &facts.join(" · "));
    if content.thinned {
        outln!("Its bodies were removed by the project's policy.");
    }
    for message in content.input_messages.iter().chain(&content.output_messages) {
        section(&message.role, &plain_text(message));
    }
    let error = span.error.as_ref().map(ToString::to_string);
    for (title, text) in
        [("goal", &content.goal), ("input", &content.input), ("output", &content.output), ("error", &error)]
    {
        text.iter().for_each(|text| section(title, text));
    }
}

fn plain_text(message: &Message) -> String {
    let parts = message.parts.iter().map(|part| match part {
        MessagePart::Text { content } | MessagePart::ToolResult { content, .. } => content.clone(),
        MessagePart::Reasoning { content } => format!("(reasoning) {content}"),
        MessagePart::ToolCall { name, arguments, .. } => format!("{name}({arguments})"),
        MessagePart::Media { mime_type, .. } => format!("({})", mime_type.as_deref().unwrap_or("media")),
        MessagePart::Other { value } => value.to_string(),
    });
    parts.collect::<Vec<_>>().join("\n")
}
