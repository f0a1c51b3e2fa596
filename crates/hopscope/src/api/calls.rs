//! A run's model calls, each with its messages from whichever span holds them. The transcript and evaluation read these.

use foldhash::HashMap;
use hopscope_ingest::Archive;
use hopscope_model::{Run, SpanContent, SpanId, SpanKind, SpanView};

use super::ApiError;

/// A request to a model, billed or failed, with the other spans that describe it.
pub struct ModelCall<'a> {
    pub span: &'a SpanView,
    pub agent_span: Option<SpanId>,
    twins: Vec<SpanId>,
    /// The step around it, if that holds no other call.
    own_step: Option<SpanId>,
}

impl ModelCall<'_> {
    /// Of several spans for one call, often only one holds the messages.
    pub fn content(&self, archive: &mut Archive<'_>) -> Result<SpanContent, ApiError> {
        let mut content = archive.content(self.span.span_id)?.unwrap_or_default();
        for twin in &self.twins {
            if content.input_messages.is_empty() {
                content = archive.content(*twin)?.filter(|twin| !twin.input_messages.is_empty()).unwrap_or(content);
            }
        }
        // Some frameworks note the answer only on the step around the call.
        if let Some(step) = self.own_step.filter(|_| content.output_messages.is_empty() && self.span.error.is_none()) {
            let answer = archive.content(step)?.and_then(|step| step.output);
            content.output_messages = answer.map(|answer| hopscope_ingest::read_answer(&answer)).unwrap_or_default();
        }
        Ok(content)
    }
}

/// In the order of the tree.
pub fn model_calls(run: &Run) -> Vec<ModelCall<'_>> {
    let counted_at = |span: &SpanView| span.call.as_ref()?.counted_at.filter(|at| at.trace_id == run.summary.trace_id);
    let mut twins: HashMap<SpanId, Vec<SpanId>> = HashMap::default();
    let steps = run.spans.iter().filter(|span| span.kind == SpanKind::Step);
    let mut calls_in_step: HashMap<SpanId, usize> = steps.map(|step| (step.span_id, 0)).collect();
    for span in run.spans.iter().filter(|span| span.kind == SpanKind::Llm) {
        if let Some(calls) = span.parent_id.and_then(|parent| calls_in_step.get_mut(&parent)) {
            *calls += 1;
        }
        if let Some(at) = counted_at(span) {
            twins.entry(at.span_id).or_default().push(span.span_id);
        }
    }
    let mut agents_above: Vec<&SpanView> = Vec::new();
    let mut calls = Vec::new();
    for span in &run.spans {
        while agents_above.pop_if(|agent| agent.depth >= span.depth).is_some() {}
        match span.kind {
            SpanKind::Agent => agents_above.push(span),
            SpanKind::Llm if counted_at(span).is_none() => calls.push(ModelCall {
                span,
                agent_span: agents_above.last().map(|agent| agent.span_id),
                twins: twins.remove(&span.span_id).unwrap_or_default(),
                own_step: span.parent_id.filter(|parent| calls_in_step.get(parent) == Some(&1)),
            }),
            _ => {}
        }
    }
    calls
}
