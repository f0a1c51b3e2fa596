//! Faults in a run's instrumentation.

use hopscope_model::{Finding, FindingKind, Hints, SpanKind, Symptom, SymptomKind};

use crate::Facts;
use crate::calls::Standing;
use crate::prices::Pricing;

pub(crate) fn find(facts: &Facts, findings: &[Finding]) -> Vec<Symptom> {
    let tree = &facts.tree;
    let mut seen: Vec<(SymptomKind, &str)> = Vec::new();
    let mut lost: Vec<_> =
        findings.iter().filter(|it| it.kind == FindingKind::BrokenTrace).map(|it| it.span_id).collect();
    lost.sort_unstable();
    for span in &tree.spans {
        let signs = [
            (SymptomKind::DroppedAttributes, span.hints.contains(Hints::DROPPED_DATA)),
            (SymptomKind::TruncatedBodies, span.hints.contains(Hints::TRUNCATED)),
            (SymptomKind::LostContext, lost.binary_search(&span.id).is_ok()),
        ];
        seen.extend(signs.into_iter().filter(|sign| sign.1).map(|(kind, _)| (kind, span.emitter.as_str())));
    }
    for entry in &facts.calls {
        let span = &tree.spans[entry.span];
        match entry.pricing {
            Some(Pricing::NoUsage) => seen.push((SymptomKind::NoUsage, &span.emitter)),
            Some(Pricing::UnknownModel) => {
                let model = span.call.as_ref().and_then(|call| call.model.as_deref());
                seen.push((SymptomKind::UnpricedModel, model.unwrap_or("(no model named)")));
            }
            _ => {}
        }
        if matches!(entry.standing, Standing::Twin(_)) {
            seen.push((SymptomKind::DoubleInstrumentation, &span.emitter));
        } else if entry.is_counted() && span.kind == SpanKind::Llm && span.input.is_none() && span.output.is_none() {
            seen.push((SymptomKind::NoContent, &span.emitter));
        }
    }
    seen.sort_unstable();
    let symptom = |alike: &[(SymptomKind, &str)]| Symptom {
        kind: alike[0].0,
        subject: alike[0].1.into(),
        spans: alike.len() as u64,
    };
    seen.chunk_by(|a, b| a == b).map(symptom).collect()
}
