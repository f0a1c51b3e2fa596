//! Runs drawn as text. A line is `kind name start..end` in milliseconds, then options, and is
//! indented below its parent. A line of kind `missing` is a span that has not arrived.

use hopscope_analysis::{Analyser, Analysis, Context, FindingSettings};
use hopscope_model::*;

/// 2026-06-01.
pub const ORIGIN: Timestamp = Timestamp(1_780_272_000_000_000_000);
pub const SETTLED: Nanos = Nanos::seconds(3600);

pub fn trace(number: usize) -> TraceId {
    TraceId::new(number as u128).unwrap()
}

/// Span ids are line numbers, from 1.
pub fn draw(drawing: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut ancestors: Vec<(usize, SpanId)> = Vec::new();
    for (line, number) in drawing.lines().filter(|line| !line.trim().is_empty()).zip(1..) {
        let (indent, id) = (line.len() - line.trim_start().len(), SpanId::new(number).unwrap());
        ancestors.retain(|&(outer, _)| outer < indent);
        let parent = ancestors.last().map(|&(_, id)| id);
        ancestors.push((indent, id));
        let words: Vec<_> = line.split_whitespace().collect();
        if words[0] == "missing" {
            continue;
        }
        let time = |millis: &str| millis.parse().ok().map(|millis| ORIGIN + Nanos::millis(millis));
        let (start, end) = words[2].split_once("..").unwrap();
        let kind = serde_json::from_value(words[0].into()).unwrap();
        let mut span = Span { parent, end: time(end), ..Span::new(id, words[1].into(), kind, time(start).unwrap()) };
        match kind {
            SpanKind::Agent => span.agent = Some(span.name.clone()),
            SpanKind::Tool => span.tool = Some(ToolCall { name: span.name.clone(), call_id: None }),
            _ => {}
        }
        words[3..].iter().for_each(|option| apply(&mut span, option));
        spans.push(span);
    }
    spans
}

fn apply(span: &mut Span, option: &str) {
    let (key, value) = option.split_once('=').unwrap_or((option, ""));
    let (text, hash) = (Some(Text::from(value)), stable_hash(value));
    let body = Fingerprint { bytes: value.len() as u64, hash };
    let budget = || toml::from_str(&value.replace(':', "=")).unwrap();
    match key {
        "tokens" => {
            let (input, output) = value.split_once('/').unwrap();
            let call = span.call.get_or_insert_default();
            (call.usage.input_tokens, call.usage.output_tokens) = (input.parse().ok(), output.parse().ok());
            call.model.get_or_insert("gpt-4.1".into());
        }
        "cached" => span.call.get_or_insert_default().usage.cache_read_tokens = value.parse().ok(),
        "model" => span.call.get_or_insert_default().model = text,
        "id" => span.call.get_or_insert_default().response_id = Some(hash),
        "asks" => span.call.get_or_insert_default().tool_requests.push(ToolExchange { call_id: hash, content: body }),
        "call" => span.tool.get_or_insert_default().call_id = Some(hash),
        "by" => span.emitter = value.into(),
        "in" => span.input = Some(body),
        "out" => span.output = Some(body),
        "error" => span.error = text,
        "agent" => span.agent = text.filter(|name| !name.is_empty()),
        "task" => span.task = text,
        "thread" => span.thread = text,
        "service" => span.service = text,
        "label" => span.labels.extend(value.split_once(':').map(|(key, value)| (key.into(), value.into()))),
        "parent" => span.parent = SpanId::new(value.parse().unwrap()),
        "from" => span.handoff.get_or_insert_default().from = text,
        "to" => span.handoff.get_or_insert_default().to = text,
        "invalid" => span.handoff.get_or_insert_default().valid = Some(false),
        "budget" => span.extras.get_or_insert_default().budget = budget(),
        "run_budget" => span.extras.get_or_insert_default().run_budget = budget(),
        "stated_tokens" => span.extras.get_or_insert_default().stated_tokens = value.parse().ok(),
        "stated_usd" => span.extras.get_or_insert_default().stated_cost = value.parse().ok().map(Money::from_usd),
        "link" => {
            let (run, line) = value.split_once(':').unwrap();
            let span_id = SpanId::new(line.parse().unwrap()).unwrap();
            span.extras.get_or_insert_default().links.push(SpanRef { trace_id: trace(run.parse().unwrap()), span_id });
        }
        hint => span.hints |= Hints::from_name(hint).unwrap(),
    }
}

/// `count` copies of `lines`, 100 ms apart from `start`. `{n}` is the copy's number, and `@` starts a time.
pub fn repeat(count: i64, start: i64, lines: &str) -> String {
    let copy = |n: i64| {
        let word = |word: &str| match word.strip_prefix('@').and_then(|times| times.split_once("..")) {
            Some(times) => {
                [times.0, times.1].map(|it| (start + 100 * n + it.parse::<i64>().unwrap()).to_string()).join("..")
            }
            None => word.replace("{n}", &n.to_string()),
        };
        lines.lines().map(|line| line.split(' ').map(word).collect::<Vec<_>>().join(" ") + "\n").collect::<String>()
    };
    (0..count).map(copy).collect()
}

pub fn analyser(settings: &str) -> Analyser {
    Analyser::new(toml::from_str::<FindingSettings>(settings).unwrap(), Vec::new()).unwrap()
}

pub fn analyse(settings: &str, spans: Vec<Span>, quiet: Nanos) -> Analysis {
    analyser(settings).draft(trace(1), spans, Vec::new()).unwrap().finish(&Context { quiet, ..Context::default() })
}

pub fn settled(drawing: &str) -> Run {
    analyse("", draw(drawing), SETTLED).run
}

pub fn open(drawing: &str) -> Run {
    analyse("", draw(drawing), Nanos::ZERO).run
}

/// Settles each trace, given the clues that it asks for, as the server does.
pub fn together(traces: Vec<(TraceId, Vec<Span>)>) -> Vec<Analysis> {
    let analyser = analyser("");
    let draft = |(id, spans): &(TraceId, Vec<Span>)| analyser.draft(*id, spans.clone(), Vec::new()).unwrap();
    let clues: Vec<_> = traces.iter().flat_map(|it| draft(it).clues().cloned().collect::<Vec<_>>()).collect();
    let finish = |it| {
        let draft = draft(it);
        let (keys, may_match) = (draft.clue_keys(), draft.may_match());
        let peers: Vec<_> = clues.iter().filter(|clue| keys.contains(&clue.key) && may_match(clue)).cloned().collect();
        let analysis = draft.finish(&Context { quiet: SETTLED, peers: &peers, ..Context::default() });
        assert!(clues.iter().filter(|clue| clue.trace_id == it.0).eq(&analysis.clues), "clues depend on the context");
        analysis
    };
    traces.iter().map(finish).collect()
}

pub fn name(run: &Run, id: SpanId) -> &str {
    &run.spans.iter().find(|span| span.span_id == id).unwrap().name
}

pub fn list<T>(items: &[T], show: impl FnMut(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(", ")
}

pub fn findings(run: &Run) -> String {
    list(&run.findings, |it| format!("{} {}", it.kind.as_str(), it.agent.as_deref().unwrap_or("?")))
}

pub fn hops(run: &Run) -> String {
    list(&run.hops, |hop| format!("{}>{} {:?}", hop.from, hop.to, hop.kind).to_lowercase())
}
