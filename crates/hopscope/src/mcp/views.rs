//! A list of runs, a span, a comparison and a table, as text for an agent.

use anyhow::ensure;
use hopscope_model::diff::{Change, RunDiff, Step, StepDiff, StepStatus};
use hopscope_model::{Attributes, Message, MessagePart};
use serde_json::{Value, json};

use super::account::run_line;
use super::page::{PAGE_BYTES, Page, clipped, name, sentence};
use crate::api::spans::SpanDetail;
use crate::api::sql::SqlResult;
use crate::search::RunList;
use crate::wording::{count, counted, name_of, or_unknown, printable_lines};

const PREVIEW_BYTES: usize = 120;
const CELL_BYTES: usize = 500;
const AGENTS_BYTES: usize = 2000;
const STEPS_BYTES: usize = 6000;

pub fn run_list(list: &RunList) -> String {
    let mut page = Page::default();
    let (shown, more) = (list.runs.len(), if list.total_capped { " or more" } else { "" });
    page.line(&format!("{shown} of {}{more}", counted(list.total, "run")));
    for run in &list.runs {
        page.line(&run_line(&run.summary));
        run.summary.query.iter().for_each(|query| page.line(&format!("  request: {}", clipped(query, PREVIEW_BYTES))));
        run.summary.error.iter().for_each(|error| page.line(&format!("  error: {}", clipped(error, PREVIEW_BYTES))));
        run.hit
            .iter()
            .for_each(|hit| page.line(&format!("  match in span {}: {}", hit.span_id, sentence(&hit.snippet))));
    }
    list.next_cursor.iter().for_each(|cursor| page.line(&format!("For the next page, pass cursor {cursor}")));
    page.finish()
}

/// A page of the span's text. What came of it is before what went in, since a prompt can fill many pages.
pub fn span(detail: &SpanDetail, offset: usize) -> anyhow::Result<String> {
    let SpanDetail { span, content, start_time } = detail;
    let (id, kind, took) = (span.span_id, span.kind.as_str(), or_unknown(span.duration_ms));
    let mut text = format!("Span {id}: {kind} {}, from {start_time} for {took}", span.name);
    text.extend(span.agent.as_ref().map(|agent| format!(", agent {agent}")));
    text.extend(content.thinned.then_some("\nIts bodies were removed by the project's policy."));
    text.extend(content.truncated.then_some("\nIts sender cut it short."));
    let mut add = |title: &str, body: &str| text += &format!("\n\n[{title}]\n{body}");
    span.error.iter().for_each(|error| add("error", error));
    span.call.iter().for_each(|call| add("call", &without_nulls(json!(call)).to_string()));
    let mut add_all = |title: &str, plain: &Option<String>, messages: &[Message]| {
        plain.iter().for_each(|plain| add(title, plain));
        for (at, message) in messages.iter().enumerate() {
            add(
                &format!("{title} {} of {}, {}", at + 1, messages.len(), message.role),
                &message.parts.iter().map(part).collect::<Vec<_>>().join("\n"),
            );
        }
    };
    add_all("goal", &content.goal, &[]);
    add_all("decision", &span.decision.as_ref().map(ToString::to_string), &[]);
    add_all("output", &content.output, &content.output_messages);
    add_all("input", &content.input, &content.input_messages);
    add_all("state", &content.state, &[]);
    content.events.iter().for_each(|event| add(&format!("event {}", event.name), &attributes(&event.attributes)));
    add("attributes, long values cut", &attributes(&content.attributes));

    let text = printable_lines(&text);
    ensure!(offset < text.len(), "offset is {offset}, but the span's text ends at {}", text.len());
    let (start, end) = (text.floor_char_boundary(offset), text.floor_char_boundary(offset + PAGE_BYTES));
    let rest =
        (end < text.len()).then(|| format!("\n\n… {} more bytes: pass offset {end}", count((text.len() - end) as u64)));
    Ok(text[start..end].to_owned() + &rest.unwrap_or_default())
}

/// Tool calls keep their ids, by which an agent can match them to results. Media would only be noise.
fn part(part: &MessagePart) -> String {
    match part {
        MessagePart::Text { content } => content.clone(),
        MessagePart::Reasoning { content } => format!("(reasoning) {content}"),
        MessagePart::ToolCall { id, name, arguments } => {
            format!("(tool call {}) {name} {arguments}", or_unknown(id.as_ref()))
        }
        MessagePart::ToolResult { id, content } => format!("(tool result {}) {content}", or_unknown(id.as_ref())),
        MessagePart::Media { uri, .. } => format!("(media) {}", name(uri)),
        MessagePart::Other { value } => sentence(&value.to_string()),
    }
}

fn attributes(attributes: &Attributes) -> String {
    let lines = attributes.iter().map(|(key, value)| format!("{key} = {}", sentence(&value.to_string())));
    lines.collect::<Vec<_>>().join("\n")
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    object
}

pub fn diff(diff: &RunDiff) -> String {
    let mut page = Page::default();
    page.line(&format!("a: {}", run_line(&diff.a)));
    page.line(&format!("b: {}", run_line(&diff.b)));
    page.line(&format!("b less a: {}", change(&diff.change)));
    match diff.first_divergence.and_then(|at| diff.steps.get(at)) {
        Some(first) => page.line(&format!("First divergence: {}", step(first))),
        None => page.line("The runs took the same steps, with the same inputs."),
    }
    let agents = diff.agents.iter().map(|agent| {
        let prompts = counted(agent.changed_prompts.len() as u64, "changed prompt");
        format!("{}: {}, {prompts}", name(&agent.name), change(&agent.change))
    });
    page.section("By agent, b less a", AGENTS_BYTES, agents);
    let differing: Vec<&StepDiff> = diff.steps.iter().filter(|step| step.status != StepStatus::Same).collect();
    page.section("Steps that differ", STEPS_BYTES, differing.into_iter().map(step));
    page.finish()
}

fn change(change: &Change) -> String {
    let tokens = or_unknown(change.tokens.map(|tokens| format!("{tokens:+}")));
    let (cost, seconds) = (or_unknown(change.cost_usd), change.duration_ms.as_millis_f64() / 1e3);
    format!("cost {cost}, time {seconds:+.2} s, tokens {tokens}, calls {:+}", change.llm_calls)
}

fn step(step: &StepDiff) -> String {
    let title = step.b.as_ref().or(step.a.as_ref()).map(|side| name(&side.name)).unwrap_or_default();
    let mut line = format!("{} {} {title}", name_of(step.status), step.kind.as_str());
    line.extend(step.agent.as_ref().map(|agent| format!(" in {}", name(agent))));
    line.extend(step.differences.iter().map(|difference| format!(", other {}", name_of(difference))));
    let side = |run: &str, side: &Step| {
        format!("; span {} in {run}{}", side.span_id, if side.failed { ", failed" } else { "" })
    };
    line.extend(step.a.iter().map(|a| side("a", a)).chain(step.b.iter().map(|b| side("b", b))));
    line
}

/// The columns and each row as a JSON list.
pub fn table(table: &SqlResult) -> String {
    let cell = |cell: &Value| cell.as_str().map_or_else(|| cell.clone(), |text| clipped(text, CELL_BYTES).into());
    let rows = table.rows.iter().map(|row| row.iter().map(cell).collect::<Value>().to_string());
    let mut page = Page::default();
    page.line(&clipped(&json!(table.columns).to_string(), PAGE_BYTES / 4));
    let more = if table.truncated { ", and more that were not read: aggregate, or add LIMIT and OFFSET" } else { "" };
    if table.rows.is_empty() {
        page.line("No rows");
    }
    page.section(&format!("{}{more}", counted(table.rows.len() as u64, "row")), usize::MAX, rows);
    page.finish()
}
