//! What few spans have: links, budgets, decisions and evaluation results.

use hopscope_model::{
    Budget, Extras, Hints, Score, ScoreSource, ScoreTarget, Span, SpanId, SpanRef, Text, TraceId, stable_hash,
};

use super::call::money;
use super::conversation::Side;
use super::{ERROR_LENGTH, flattened, name, payload, preview};
use crate::dialect::{EVALUATION_EVENT, Field, Reading};
use crate::json::Json;
use crate::otlp::{Record, Value};

pub fn extras(reading: &Reading, span: &Span) -> Option<Box<Extras>> {
    let whole = |field| reading.number(field).filter(|number| *number >= 0.0).map(|number| number as u64);
    let budget = |usd, tokens, hops| Budget { usd: money(reading, usd), tokens: whole(tokens), hops: whole(hops) };
    let mut extras = Extras {
        links: reading.record.links.iter().filter_map(link_target).collect(),
        budget: budget(Field::BudgetUsd, Field::BudgetTokens, Field::BudgetHops),
        run_budget: budget(Field::RunBudgetUsd, Field::RunBudgetTokens, Field::RunBudgetHops),
        agent_budget: budget(Field::AgentBudgetUsd, Field::AgentBudgetTokens, Field::AgentBudgetHops),
        decision: reading.text(Field::Decision).and_then(|decision| preview(&decision)),
        state: reading.text(Field::State).map(|state| payload::fingerprint(&state, Side::Input)),
        complexity: reading.text(Field::Complexity).and_then(|label| name(&label)),
        stated_tokens: whole(Field::StatedTokens),
        stated_cost: money(reading, Field::StatedCost),
        replay_of: reading.text(Field::ReplayOf).and_then(|id| id.parse().ok()),
        scores: Vec::new(),
        scored_response: None,
    };
    let judged = if span.hints.contains(Hints::LOG) { span.parent } else { Some(span.id) };
    add_result(&mut extras, reading, judged);
    for event in reading.record.events.iter().filter(|event| event.name == EVALUATION_EVENT) {
        add_result(&mut extras, &Reading::new(event, reading.signal, ""), judged);
    }
    add_listed_scores(&mut extras, reading, span);
    (extras != Extras::default()).then(|| Box::new(extras))
}

pub fn link_target(link: &Record) -> Option<SpanRef> {
    Some(SpanRef { trace_id: TraceId::try_from(link.trace_id).ok()?, span_id: SpanId::try_from(link.span_id).ok()? })
}

/// OpenTelemetry's form: an event, a log record or a span with one result.
fn add_result(extras: &mut Extras, result: &Reading, judged: Option<SpanId>) {
    let Some(score_name) = result.text(Field::ScoreName).and_then(|text| name(&text)) else { return };
    extras.scored_response = extras.scored_response.or(result.text(Field::ResponseId).map(|id| stable_hash(&*id)));
    extras.scores.push(Score {
        name: score_name,
        value: result.number(Field::ScoreValue),
        label: result.text(Field::ScoreLabel).and_then(|label| name(&label)),
        reason: result.text(Field::ScoreReason).map(|text| reason(&text)),
        source: ScoreSource::External,
        author: None,
        target: if judged.is_some() { ScoreTarget::Span } else { ScoreTarget::Run },
        span_id: judged,
        time: result.record.time(),
    });
}

/// OpenInference's form.
fn add_listed_scores(extras: &mut Extras, reading: &Reading, span: &Span) {
    for (field, target) in [
        (Field::SpanScoreList, ScoreTarget::Span),
        (Field::RunScoreList, ScoreTarget::Run),
        (Field::ThreadScoreList, ScoreTarget::Thread),
    ] {
        let Some(list) = flattened::to_json(reading.list(field)) else { continue };
        for score in Json::new(&list).items().filter_map(|item| item.get("evaluation").or(item.get("annotation"))) {
            let named = |key| name(&score.get(key)?.text());
            extras.scores.extend(named("name").map(|name| Score {
                name,
                value: score.get("score").and_then(|value| Value::from(value).number()),
                label: named("label"),
                reason: score.get("explanation").map(|text| reason(&text.text())),
                source: ScoreSource::External,
                author: named("identifier"),
                target,
                span_id: (target == ScoreTarget::Span).then_some(span.id),
                time: span.end.unwrap_or(span.start),
            }));
        }
    }
}

fn reason(text: &str) -> String {
    Text::shortened(text, ERROR_LENGTH).to_string()
}
