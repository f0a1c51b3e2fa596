//! Two weeks of generated runs, busier by day, a few with a fault.

use fastrand::Rng;
use hopscope_model::{Timestamp, TraceId};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;

use super::stories::{self, Fault};
use super::trace::{MS, Trace, attribute};
use super::{Request, label};

const MINUTE: u64 = 60_000 * MS;
const DAY: u64 = 1440 * MINUTE;
const SPANS_PER_REQUEST: usize = 512;
/// Out of a thousand runs.
const FAULTS: [(Fault, u32); 7] = [
    (Fault::ToolError, 40),
    (Fault::RateLimit, 25),
    (Fault::Crash, 20),
    (Fault::Loop, 12),
    (Fault::InvalidHandoff, 10),
    (Fault::Gap, 6),
    (Fault::Budget, 6),
];

pub struct History {
    pub requests: Vec<Request>,
    pub runs: u64,
    /// A run with parallel agents and a loop.
    pub latest: TraceId,
}

pub fn generate(now: Timestamp) -> History {
    let (mut rng, now) = (Rng::with_seed(1), now.0.unsigned_abs());
    let (mut spans, mut runs) = (Vec::new(), 0);
    let mut tell = |rng: &mut Rng, start: u64, story: fn(&mut Trace<'_>, Fault), fault: Fault| {
        let id = std::iter::repeat_with(|| TraceId::new(rng.u128(..))).flatten().next();
        let mut trace = Trace::new(id.expect("the iterator never ends"), rng, start);
        story(&mut trace, fault);
        spans.append(&mut trace.spans);
        runs += 1;
        trace.id
    };
    let mut start = now - 15 * DAY;
    while start < now - 10 * MINUTE {
        let story = [stories::research, stories::research, stories::support, stories::support, stories::code_review]
            [rng.usize(..5)];
        let fault = pick_fault(&mut rng);
        tell(&mut rng, start, story, fault);
        let night = 1.0 + (std::f64::consts::TAU * (start % DAY) as f64 / DAY as f64).cos();
        start += (rng.f64() * (14.0 + 30.0 * night) * MINUTE as f64) as u64;
    }
    let latest = tell(&mut Rng::with_seed(2), now - MINUTE, stories::research, Fault::Loop);
    History { requests: spans.chunks(SPANS_PER_REQUEST).map(request).collect(), runs, latest }
}

fn pick_fault(rng: &mut Rng) -> Fault {
    let (draw, mut below) = (rng.u32(..1000), 0);
    let is_drawn = |(_, share): &(Fault, u32)| {
        below += share;
        draw < below
    };
    FAULTS.into_iter().find(is_drawn).map_or(Fault::None, |(fault, _)| fault)
}

fn request(spans: &[Span]) -> Request {
    let resource =
        Resource { attributes: vec![attribute("service.name", "demo".into()), label()], ..Resource::default() };
    let scope = InstrumentationScope { name: "hopscope.demo".into(), ..InstrumentationScope::default() };
    let scope_spans = vec![ScopeSpans { scope: Some(scope), spans: spans.to_vec(), ..ScopeSpans::default() }];
    let resource_spans = vec![ResourceSpans { resource: Some(resource), scope_spans, ..ResourceSpans::default() }];
    Request { path: "/v1/traces", body: ExportTraceServiceRequest { resource_spans }.encode_to_vec() }
}
