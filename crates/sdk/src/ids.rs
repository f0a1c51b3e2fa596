//! The run's id, for joining it with logs and with a provider's records.

use std::collections::BTreeMap;
use std::io::{self, Write};

use opentelemetry::TraceId;
use opentelemetry::trace::{SpanContext, get_active_span};

/// The current run's id.
pub fn trace_id() -> Option<TraceId> {
    active().map(|span| span.trace_id())
}

/// `trace_id` and `span_id`, for a model request's metadata or a structured log. Empty outside a run.
pub fn trace_metadata() -> BTreeMap<&'static str, String> {
    let ids = |span: SpanContext| [("trace_id", span.trace_id().to_string()), ("span_id", span.span_id().to_string())];
    active().into_iter().flat_map(ids).collect()
}

fn active() -> Option<SpanContext> {
    get_active_span(|span| Some(span.span_context().clone())).filter(SpanContext::is_valid)
}

/// Starts each line written inside a run with `trace_id=…`.
///
/// It suits any logger that writes on the calling thread, such as
/// `tracing_subscriber::fmt().with_writer(|| LogWriter::new(io::stderr()))`.
#[derive(Debug)]
pub struct LogWriter<W> {
    inner: W,
    mid_line: bool,
}

impl<W: Write> LogWriter<W> {
    /// Wraps the log's destination.
    pub fn new(inner: W) -> Self {
        Self { inner, mid_line: false }
    }
}

impl<W: Write> Write for LogWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let tag = trace_id().map(|id| format!("trace_id={id} ")).unwrap_or_default();
        // One write, so that threads that share the destination do not interleave.
        let mut tagged = Vec::with_capacity(tag.len() + bytes.len());
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !self.mid_line {
                tagged.extend(tag.as_bytes());
            }
            tagged.extend(line);
            self.mid_line = !line.ends_with(b"\n");
        }
        self.inner.write_all(&tagged).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
