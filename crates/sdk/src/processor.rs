//! The span processor: repeats a scope's attributes on every span in it, exports, and feeds the brake.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use opentelemetry::trace::Span as _;
use opentelemetry::{Context, SpanId};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{BatchSpanProcessor, Span, SpanData, SpanProcessor};
use parking_lot::{Mutex, RwLock};

use crate::brake::{Poller, Watchlist};
use crate::budget::AGENT_BUDGET;
use crate::frame::{AGENT_NAME, Frame};

/// The longest that an exiting program waits for the server.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Sends a tracer provider's spans to Hopscope. [`Config::processor`](crate::Config::processor) makes one.
#[derive(Debug)]
pub struct Processor {
    batch: Arc<RwLock<BatchSpanProcessor>>,
    /// Attributes are added at the end, since a span that has started can be neither read nor overwritten.
    open: Mutex<HashMap<SpanId, Arc<Frame>>>,
    watchlist: Option<Arc<Watchlist>>,
}

impl Processor {
    pub(crate) fn new(batch: BatchSpanProcessor, brake: Option<Poller>) -> io::Result<Self> {
        let mut processor = Self { batch: Arc::new(RwLock::new(batch)), open: Mutex::default(), watchlist: None };
        if let Some(poller) = brake {
            let watchlist = Arc::clone(processor.watchlist.insert(Arc::default()));
            let batch = Arc::downgrade(&processor.batch);
            thread::Builder::new().name("hopscope-brake".into()).spawn(move || poller.watch(&watchlist, &batch))?;
        }
        Ok(processor)
    }
}

impl SpanProcessor for Processor {
    fn on_start(&self, span: &mut Span, parent: &Context) {
        let Some(frame) = Frame::of(parent) else { return };
        self.open.lock().insert(span.span_context().span_id(), Arc::clone(frame));
        if let Some(watchlist) = &self.watchlist {
            watchlist.opened(span.span_context().trace_id());
        }
    }

    fn on_end(&self, mut span: SpanData) {
        let trace = span.span_context.trace_id();
        let frame = self.open.lock().remove(&span.span_context.span_id());
        if let Some(frame) = &frame {
            inherit(&mut span, frame);
        }
        if span.span_context.is_sampled() {
            self.batch.read().on_end(span);
        }
        if let (Some(watchlist), Some(_)) = (&self.watchlist, frame) {
            watchlist.closed(trace);
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.batch.read().force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.batch.read().shutdown_with_timeout(timeout.min(SHUTDOWN_TIMEOUT))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.batch.write().set_resource(resource);
    }
}

/// A framework may run an agent of its own inside ours. Its spans keep their name, without our agent's budget.
fn inherit(span: &mut SpanData, frame: &Frame) {
    let own_agent = span.attributes.iter().find(|own| own.key.as_str() == AGENT_NAME);
    let foreign = own_agent.is_some_and(|own| Some(&*own.value.as_str()) != frame.agent.as_deref());
    for inherited in frame.attributes() {
        let withheld = foreign && AGENT_BUDGET.contains(&inherited.key.as_str());
        if !withheld && span.attributes.iter().all(|own| own.key != inherited.key) {
            span.attributes.push(inherited);
        }
    }
}
