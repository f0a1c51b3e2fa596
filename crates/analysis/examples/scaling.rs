//! Prints the time that analysis takes on wide and deep runs of growing size.
//!
//! `cargo run --release -p hopscope-analysis --example scaling`

use std::hint::black_box;
use std::time::Instant;

use hopscope_analysis::{Analyser, Context, FindingSettings};
use hopscope_model::{
    Call, Fingerprint, Nanos, Span, SpanId, SpanKind, Timestamp, ToolCall, TraceId, Usage, stable_hash,
};

/// For the nth of `count` agents, its parent's number and its start and end in milliseconds.
type Shape = fn(u64, u64) -> (u64, u64, u64);

const SHAPES: [(&str, Shape); 3] = [
    ("wide", |n, count| if n < count / 2 { (0, 0, 10) } else { (0, 20, 30) }),
    ("long", |n, _| (0, 10 * n, 10 * n + 9)),
    ("deep", |n, count| (3 * n, 10 * n, 20 * count - n)),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let analyser = Analyser::new(FindingSettings::default(), Vec::new())?;
    let trace_id = TraceId::new(1).ok_or("no trace id")?;
    let context = Context { quiet: Nanos::seconds(3600), ..Context::default() };
    println!("shape    spans     hops       ms  µs/span");
    for (name, shape) in SHAPES {
        for size in [1_000, 10_000, 100_000] {
            let (mut best, mut hops) = (f64::MAX, 0);
            for _ in 0..3 {
                let spans = run(size / 3, shape);
                let started = Instant::now();
                let analysis = analyser.draft(trace_id, spans, Vec::new()).ok_or("no spans")?.finish(&context);
                best = best.min(started.elapsed().as_secs_f64());
                hops = black_box(analysis).run.hops.len();
            }
            println!("{name} {size:9} {hops:8} {:8.1} {:8.2}", best * 1e3, best * 1e6 / size as f64);
        }
    }
    Ok(())
}

/// A workflow of `count` agents, each with a model call and a tool.
fn run(count: u64, shape: Shape) -> Vec<Span> {
    let id = |number: u64| SpanId::new(stable_hash(number.to_le_bytes()));
    let time = |millis: u64| Timestamp(1_780_272_000_000_000_000) + Nanos::millis(millis as i64);
    let span = |number, name: &str, kind, (parent, start, end): (u64, u64, u64)| {
        let span = Span::new(id(number)?, name.into(), kind, time(start));
        Some(Span { parent: id(parent).filter(|_| number > 0), end: Some(time(end)), ..span })
    };
    let mut spans = Vec::from_iter(span(0, "workflow", SpanKind::Workflow, (0, 0, 20 * count)));
    for n in 0..count {
        let (agent, (parent, start, end)) = (3 * n + 1, shape(n, count));
        let usage = Usage { input_tokens: Some(1000 + n % 500), output_tokens: Some(50), ..Usage::default() };
        let call = Call { model: Some("gpt-4.1".into()), response_id: Some(n), usage, ..Call::default() };
        let tool = ToolCall { name: "search".into(), call_id: Some(n) };
        let input = Some(Fingerprint { bytes: 40, hash: n });
        spans.extend(span(agent, &format!("agent {}", n % 7), SpanKind::Agent, (parent, start, end)));
        let chat = span(agent + 1, "chat", SpanKind::Llm, (agent, start, start + 4));
        spans.extend(chat.map(|span| Span { call: Some(call.into()), ..span }));
        let search = span(agent + 2, "search", SpanKind::Tool, (agent, start + 5, end));
        spans.extend(search.map(|span| Span { tool: Some(tool), input, ..span }));
    }
    spans
}
