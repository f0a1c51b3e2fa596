//! Made-up runs, parts and filters, from a seed.

use fastrand::Rng;
use hopscope_model::filter::{Comparison, Measure, Term, Test};
use hopscope_model::*;
use hopscope_store::{ListQuery, RunVersion, Store, Tokeniser, Words};

pub const MINUTE: i64 = 60_000_000_000;
/// Some runs fall before the epoch, and they cross every level of bucket.
pub const EARLIEST: i64 = -1000 * MINUTE;

const AGENTS: [&str; 4] = ["planner", "researcher", "writer", "O'Brien"];
const MODELS: [&str; 4] = ["gpt-4.1", "openai/GPT-4.1-2025-04-14", "gpt-4.1-mini", "private"];
const TOOLS: [&str; 2] = ["search", "fetch"];
const WORKFLOWS: [&str; 3] = ["research", "support", "研究"];
const PEOPLE: [&str; 3] = ["u1", "u2", "u3"];
const CLASSES: [RunClass; 3] = [RunClass::Agentic, RunClass::Plain, RunClass::Replay];

pub fn id(number: u64) -> TraceId {
    TraceId::new(u128::from(stable_hash(number.to_le_bytes())) << 64 | u128::from(number)).unwrap()
}

pub fn part(run: u64, digest: u64, bodies: &str) -> Part {
    let (received, metadata) = (Timestamp(digest as i64), format!("metadata {digest}").into());
    Part {
        trace_id: id(run),
        digest,
        received,
        origin: Origin::Live,
        metadata,
        bodies: bodies.into(),
        common: Vec::new(),
    }
}

pub fn version(record: &RunRecord) -> RunVersion {
    RunVersion { trace_id: record.run.summary.trace_id, received: record.state.received }
}

/// The ids that a filter lists, in order of id.
pub fn words(text: &str) -> Words {
    Tokeniser::default().words(text)
}

pub fn listed(store: &dyn Store, filter: &str) -> Vec<TraceId> {
    let query = ListQuery { filter: Filter::parse(filter, Timestamp(0)).unwrap(), limit: 1000, ..Default::default() };
    sorted(store.list(&query).unwrap().runs.iter().map(|run| run.trace_id))
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

pub fn time(rng: &mut Rng) -> Timestamp {
    let minutes = [40, 2_000, 100_000][rng.usize(..3)];
    Timestamp(EARLIEST + rng.i64(..=minutes).rem_euclid(minutes) * MINUTE + rng.i64(0..2) * rng.i64(0..MINUTE))
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn maybe<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..4) > 0).then(|| make(rng))
}

/// A settled, agentic run that went well.
pub fn good_record(number: u64) -> RunRecord {
    let mut record = record(number, &mut Rng::with_seed(number));
    let summary = &mut record.run.summary;
    (summary.class, summary.status, summary.settled) = (RunClass::Agentic, RunStatus::Ok, true);
    record
}

pub fn record(number: u64, rng: &mut Rng) -> RunRecord {
    let (trace_id, start_time) = (id(number), time(rng));
    let spans: Vec<_> = (1..=rng.u64(1..12)).map(|number| span(number, rng)).collect();
    let agents: Vec<_> = AGENTS.into_iter().filter_map(|name| agent(name, &spans)).collect();
    let tools = TOOLS.into_iter().filter_map(|name| {
        let calls = || spans.iter().filter(|span| span.tool.as_deref() == Some(name));
        let (count, errors) = (calls().count() as u64, calls().filter(|span| span.error.is_some()).count() as u64);
        (count > 0).then(|| ToolTotals { name: name.into(), calls: count, errors, duration_ms: Nanos::ZERO })
    });
    let hops: Vec<_> = (0..rng.usize(..3)).map(|_| hop(start_time, rng)).collect();
    let findings: Vec<_> = FindingKind::ALL.into_iter().filter(|_| rng.u8(..8) == 0).map(finding).collect();
    let scores: Vec<_> = (0..rng.usize(..3)).map(|_| score(rng.u8(1..6).into(), start_time)).collect();
    let mut spend = spend_of(spans.iter());
    if rng.u8(..8) == 0 {
        spend += Spend { cost_usd: Some(Money(7_000)), ..Spend::default() };
    }
    let status = pick(rng, &RunStatus::ALL);
    let summary = RunSummary {
        trace_id,
        workflow: pick(rng, &WORKFLOWS).into(),
        query: maybe(rng, |rng| format!("{} question {}", pick(rng, &["A", "b", "C"]), rng.u8(..9)).into()),
        status,
        settled: status != RunStatus::Running && rng.u8(..8) > 0,
        class: if rng.u8(..4) > 0 { RunClass::Agentic } else { pick(rng, &CLASSES) },
        start_time,
        duration_ms: Nanos(rng.i64(0..MINUTE)),
        span_count: spans.len() as u64,
        error_count: spans.iter().filter(|span| span.error.is_some()).count() as u64,
        error: None,
        llm_calls: spend.llm_calls,
        usage: spend.usage,
        total_tokens: spend.usage.total(),
        cost_usd: spend.cost_usd,
        unpriced_calls: spend.unpriced_calls,
        hop_count: hops.len() as u64,
        agent_names: agents.iter().map(|agent| agent.name.clone()).collect(),
        finding_kinds: findings.iter().map(|finding| finding.kind).collect(),
        score: maybe(rng, |rng| f64::from(rng.u8(2..10)) / 2.0),
        thread: maybe(rng, |rng| pick(rng, &PEOPLE).into()),
        user: maybe(rng, |rng| pick(rng, &PEOPLE).into()),
        service: None,
        complexity: None,
        replay_of: None,
        pinned: rng.u8(..8) == 0,
        attributes: maybe(rng, |rng| ("app.customer".into(), pick(rng, &PEOPLE).into())).into_iter().collect(),
    };
    let clue = |rng: &mut Rng| Clue {
        key: ClueKey { period: rng.i64(-1..2), hash: u64::MAX - rng.u64(..20) },
        trace_id,
        span_id: SpanId::new(rng.u64(1..)).unwrap(),
        evidence: Evidence::ResponseId,
        side: Relation::Child,
        start: time(rng),
        end: time(rng),
        agent: maybe(rng, |rng| pick(rng, &AGENTS).into()),
        detail: rng.u64(..),
    };
    let (start, first) = (start_time + spans[0].start_ms, &spans[0]);
    let (end, agent) = (start + first.duration_ms.unwrap_or_default(), first.agent.clone());
    let of_first_span = Clue { span_id: first.span_id, start, end, agent, ..clue(rng) };
    RunRecord {
        clues: (0..rng.usize(..4)).map(|_| clue(rng)).chain([of_first_span]).collect(),
        symptoms: Vec::from_iter(maybe(rng, |rng| Symptom {
            kind: SymptomKind::UnpricedModel,
            subject: pick(rng, &MODELS).into(),
            spans: rng.u64(1..4),
        })),
        state: RunState { analyser: rng.u64(1..4), received: Timestamp(number as i64), ..RunState::default() },
        run: Run {
            summary,
            agents,
            tools: tools.collect(),
            hops,
            findings,
            critical_path: Vec::new(),
            time: TimeSplit::default(),
            failure: None,
            linked_runs: Vec::new(),
            scores,
            budget: Budget::default(),
            unattributed: Spend::default(),
            spans,
        },
    }
}

/// What the counted calls among these spans used.
pub fn spend_of<'a>(spans: impl Iterator<Item = &'a SpanView>) -> Spend {
    let mut spend = Spend::default();
    for call in spans.filter_map(|span| span.call.as_ref()).filter(|call| call.counted) {
        let unpriced_calls = call.cost_usd.is_none().into();
        spend += Spend { llm_calls: 1, usage: call.usage, cost_usd: call.cost_usd, unpriced_calls };
    }
    spend
}

fn span(number: u64, rng: &mut Rng) -> SpanView {
    let kind = pick(rng, &[SpanKind::Agent, SpanKind::Llm, SpanKind::Llm, SpanKind::Tool]);
    let call = |rng: &mut Rng| CallView {
        model: maybe(rng, |rng| pick(rng, &MODELS).into()),
        provider: None,
        usage: Usage {
            input_tokens: maybe(rng, |rng| rng.u64(..1000)),
            output_tokens: maybe(rng, |rng| rng.u64(..100)),
            cache_read_tokens: maybe(rng, |rng| rng.u64(..2)),
            ..Usage::default()
        },
        counted: rng.u8(..5) > 0,
        not_counted: None,
        counted_at: None,
        cost_usd: maybe(rng, |rng| Money(rng.i64(0..3) * 250_000_000)),
        pricing: None,
        finish_reason: None,
        time_to_first_token_ms: None,
        has_tool_definitions: false,
    };
    SpanView {
        span_id: SpanId::new(number).unwrap(),
        parent_id: SpanId::new(number / 2),
        trace_id: None,
        depth: 0,
        name: kind.as_str().into(),
        kind,
        agent: maybe(rng, |rng| pick(rng, &AGENTS).into()),
        tool: (kind == SpanKind::Tool).then(|| pick(rng, &TOOLS).into()),
        service: None,
        start_ms: Nanos(pick(rng, &[0, 1, 1, 20, 3000]) * rng.i64(0..MINUTE)),
        duration_ms: maybe(rng, |rng| Nanos(rng.i64(0..MINUTE))),
        self_ms: Nanos::ZERO,
        critical: false,
        error: (rng.u8(..6) == 0).then(Text::default),
        retry_of: None,
        task: None,
        decision: None,
        input_bytes: None,
        input_hash: None,
        output_bytes: None,
        call: (kind == SpanKind::Llm).then(|| Box::new(call(rng))),
        inclusive_cost_usd: None,
        warnings: Vec::new(),
    }
}

fn agent(name: &str, spans: &[SpanView]) -> Option<AgentTotals> {
    let own = || spans.iter().filter(|span| span.agent.as_deref() == Some(name));
    let invocations = || own().filter(|span| span.kind == SpanKind::Agent);
    own().next().map(|_| AgentTotals {
        name: name.into(),
        invocations: invocations().count() as u64,
        errors: invocations().filter(|span| span.error.is_some()).count() as u64,
        retries: 0,
        tool_calls: 0,
        own: spend_of(own()),
        inclusive: spend_of(own()),
        duration_ms: Nanos::ZERO,
        own_duration_ms: Nanos::ZERO,
        critical_ms: Nanos::ZERO,
    })
}

fn hop(time: Timestamp, rng: &mut Rng) -> Hop {
    Hop {
        from: pick(rng, &AGENTS[..2]).into(),
        to: pick(rng, &AGENTS[2..]).into(),
        kind: pick(rng, &[HopKind::Handoff, HopKind::Sequence]),
        from_span: None,
        to_span: None,
        to_trace: None,
        via_span: None,
        time,
        goal: None,
        decision: None,
        payload_bytes: None,
        attempts: 1,
        outcome: pick(rng, &[HopOutcome::Ok, HopOutcome::Repaired, HopOutcome::Failed]),
        gap_ms: maybe(rng, |rng| Nanos(rng.i64(0..MINUTE))),
    }
}

fn finding(kind: FindingKind) -> Finding {
    Finding {
        kind,
        key: kind.as_str().into(),
        agent: Some(AGENTS[0].into()),
        span_id: SpanId::new(1).unwrap(),
        message: "It went wrong.".into(),
        cost_usd: None,
        time_ms: None,
        repaired: None,
    }
}

fn score(value: f64, time: Timestamp) -> Score {
    Score {
        name: "tone".into(),
        value: Some(value),
        label: None,
        reason: None,
        source: ScoreSource::Judge,
        author: None,
        target: ScoreTarget::Run,
        span_id: None,
        time,
    }
}

/// Half of these ask only what rollups can answer.
pub fn filter(rng: &mut Rng) -> Filter {
    let kinds = pick(rng, &[5, 17]);
    Filter {
        terms: (0..rng.usize(..4))
            .map(|_| Term { negated: rng.u8(..4) == 0, test: test(rng.u8(..kinds), rng) })
            .collect(),
    }
}

fn test(kind: u8, rng: &mut Rng) -> Test {
    use Comparison::*;
    match kind {
        0 => Test::Workflow(pick(rng, &WORKFLOWS).into()),
        1 => Test::Status(pick(rng, &RunStatus::ALL)),
        2 => Test::Class(maybe(rng, |rng| pick(rng, &CLASSES))),
        3 => Test::Since(time(rng)),
        4 => Test::Until(time(rng)),
        5 => Test::Agent(pick(rng, &AGENTS).into()),
        6 => Test::Tool(pick(rng, &TOOLS).into()),
        7 => Test::Model(pick(rng, &MODELS).into()),
        8 => Test::User(pick(rng, &PEOPLE).into()),
        9 => Test::Thread(pick(rng, &PEOPLE).into()),
        10 => Test::Finding(pick(rng, &FindingKind::ALL)),
        11 => Test::Attribute { key: "app.customer".into(), value: pick(rng, &PEOPLE).into() },
        12 => [Test::Pinned, Test::Open][rng.usize(..2)].clone(),
        13 => Test::IdPrefix(id(rng.u64(1..50)).to_string()[..pick(rng, &[1, 3, 32])].into()),
        14 => Test::Ids((0..rng.usize(..60)).map(|_| id(rng.u64(1..200))).collect()),
        _ => {
            let measures = [
                (Measure::CostUsd, 0.5),
                (Measure::DurationMs, 30e3),
                (Measure::Tokens, 900.0),
                (Measure::Spans, 5.0),
                (Measure::Errors, 1.0),
                (Measure::Hops, 1.0),
                (Measure::Score("overall".into()), 3.0),
                (Measure::Score("tone".into()), 3.0),
            ];
            let (measure, value) = rng.choice(measures).unwrap();
            Test::Measure {
                measure,
                comparison: pick(rng, &[Less, LessOrEqual, Equal, GreaterOrEqual, Greater]),
                value,
            }
        }
    }
}
