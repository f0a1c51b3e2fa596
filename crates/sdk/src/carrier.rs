//! Carries the context by hand where nothing else does: queues, threads, HTTP, subprocesses and MCP.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::context::{FutureExt, WithContext};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::propagation::{BaggagePropagator, TraceContextPropagator};

use crate::budget::{AGENT_BUDGET, Budget, BudgetKeys, MAX_COUNT, RUN_BUDGET};
use crate::frame::{AGENT_NAME, Frame, THREAD};

const SCOPE: &str = "hopscope-scope";
const KEYS: [&str; 4] = ["traceparent", "tracestate", "baggage", SCOPE];

/// A context as header names and values.
pub type Carrier = HashMap<String, String>;

/// Only `traceparent` and `tracestate`: the headers for a model request, or any other third party.
pub fn trace_headers() -> Carrier {
    let mut carrier = Carrier::new();
    TraceContextPropagator::new().inject(&mut carrier);
    carrier.retain(|_, value| !value.is_empty());
    carrier
}

/// The context, with the agent's name and budgets, for HTTP headers, a queue's message or MCP's `_meta`.
pub fn inject() -> Carrier {
    let mut carrier = trace_headers();
    BaggagePropagator::new().inject(&mut carrier);
    if let Some(frame) = Frame::of(&Context::current()) {
        let mut encoded = form_urlencoded::Serializer::new(String::new());
        encoded.extend_pairs(frame.attributes().map(|field| (field.key, field.value.to_string())));
        carrier.insert(SCOPE.into(), encoded.append_pair("hops", &frame.hops.to_string()).finish());
    }
    carrier
}

/// `TRACEPARENT` and the rest of the context, for `Command::envs`. What is absent is empty, to mask this process's own.
pub fn environ() -> Carrier {
    let mut carrier = inject();
    KEYS.map(|key| (key.to_uppercase().replace('-', "_"), carrier.remove(key).unwrap_or_default())).into()
}

/// The context in headers, a message, `_meta` or `env::vars()`; if it holds no trace, the current one.
///
/// Use it with [`Context::attach`], or with [`FutureExt::with_context`] in async code.
#[must_use]
pub fn resume(carrier: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>) -> Context {
    let found: Carrier = carrier
        .into_iter()
        .map(|(key, value)| {
            (key.as_ref().to_lowercase().replace('_', "-"), String::from_utf8_lossy(value.as_ref()).into())
        })
        .collect();
    let remote = TraceContextPropagator::new().extract_with_context(&Context::new(), &found);
    if !remote.span().span_context().is_valid() {
        return Context::current();
    }
    frame(found.get(SCOPE).map_or("", |scope| scope))
        .set_in(&BaggagePropagator::new().extract_with_context(&remote, &found))
}

/// Makes `work` run in the present context, on whichever thread calls it later.
pub fn bind<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let captured = Context::current();
    move || {
        let _current = captured.attach();
        work()
    }
}

/// Makes `work` run in the present context, on whichever task polls it later.
pub fn bind_future<F: Future>(work: F) -> WithContext<F> {
    work.with_current_context()
}

/// A carrier comes from outside, so a value that makes no sense is left out.
fn frame(encoded: &str) -> Frame {
    let fields: HashMap<_, _> = form_urlencoded::parse(encoded.as_bytes()).collect();
    let name = |key| fields.get(key).filter(|name| !name.is_empty()).map(|name| (**name).into());
    let count = |key| fields.get(key)?.parse().ok().filter(|&count| count <= MAX_COUNT);
    let budget = |[usd, tokens, hops]: BudgetKeys| {
        let usd = fields.get(usd).and_then(|usd| usd.parse().ok());
        Budget { usd, tokens: count(tokens), hops: count(hops) }.within_range()
    };
    Frame {
        agent: name(AGENT_NAME),
        thread: name(THREAD),
        hops: count("hops").unwrap_or(0),
        run_budget: budget(RUN_BUDGET),
        agent_budget: budget(AGENT_BUDGET),
        ..Frame::default()
    }
}
