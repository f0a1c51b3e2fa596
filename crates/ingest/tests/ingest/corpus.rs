//! Real frameworks' telemetry. `INSTA_UPDATE=always` rewrites the snapshots.

use std::collections::BTreeSet;
use std::path::Path;

use hopscope_ingest::{Contents, Encoding, Packer};
use hopscope_model::{Hints, Part, SpanKind};

use crate::support::*;

fn ingest(case: &Path) -> Vec<Part> {
    pack(requests(case).into_iter().map(|(signal, encoding, body)| {
        let batch = decoder().decode(signal, encoding, body.into()).unwrap();
        assert_eq!(batch.rejections(), [], "{case:?}");
        batch
    }))
}

#[test]
fn each_recording_gives_its_snapshot() {
    for case in recordings() {
        let parts = ingest(&case);
        let mut spans = Contents::of(&parts).spans;
        spans.sort_by_key(|span| (span.start, span.id));
        let mut archive = open(&parts);
        let mut lines = Vec::new();
        for span in spans {
            lines.push(describe(&span));
            if span.kind == SpanKind::Llm && !span.hints.contains(Hints::LOG) {
                let content = archive.content(span.id).unwrap().unwrap();
                let (input, output) = (outline(&content.input_messages), outline(&content.output_messages));
                let tools = content.tool_definitions.iter().filter(|tool| tool.parameters.is_some()).count();
                *lines.last_mut().unwrap() += &format!(" | {input} -> {output} | {tools} tools");
            }
        }
        insta::assert_snapshot!(case.file_name().unwrap().to_str().unwrap(), lines.join("\n"));
    }
}

#[test]
fn every_billed_call_is_there_with_its_tokens() {
    for case in recordings() {
        let truth: serde_json::Value =
            serde_json::from_slice(&std::fs::read(case.join("truth.json")).unwrap()).unwrap();
        let calls = Contents::of(&ingest(&case)).spans.into_iter().filter(|span| span.kind == SpanKind::Llm);
        let usages = calls.filter_map(|span| span.call).map(|call| call.usage).filter(|usage| usage.total().is_some());
        let found: BTreeSet<_> = usages.map(|usage| (usage.input_tokens, usage.output_tokens)).collect();
        let billed = truth["calls"].as_array().unwrap().iter();
        assert_eq!(
            found,
            billed.map(|call| (call["input_tokens"].as_u64(), call["output_tokens"].as_u64())).collect(),
            "{case:?}"
        );
    }
}

#[test]
fn exporting_or_repacking_a_recording_changes_no_span() {
    for case in recordings() {
        let parts = ingest(&case);
        let spans = |parts: &[Part]| {
            let mut spans = Contents::of(parts).spans;
            spans.sort_by_key(|span| span.id);
            spans
        };
        let again = export(&parts)
            .into_iter()
            .map(|(signal, body)| decoder().decode(signal, Encoding::Protobuf, body.into()).unwrap());
        assert_eq!(spans(&pack(again)), spans(&parts), "{case:?}");
        let repacked = open(&parts).repack(decoder(), Packer::default()).unwrap().unwrap();
        assert_eq!((spans(&repacked), export(&repacked)), (spans(&parts), export(&parts)), "{case:?}");
    }
}

#[test]
fn thinning_leaves_no_answer_and_no_tool_result() {
    for case in recordings() {
        let parts = ingest(&case);
        let text = open(&parts).text().unwrap();
        assert!(text.contains("Top result for") && text.contains("resistance heater"), "{case:?}");
        let thinned: Vec<_> = parts.iter().map(|part| Part { bodies: Vec::new(), ..part.clone() }).collect();
        let labels = Contents::of(&thinned).spans.into_iter().flat_map(|span| span.labels).collect::<Vec<_>>();
        let left = format!("{labels:?} {:?}", exported_spans(&thinned));
        for body in ["Top result for", "resistance heater", "COP below freezing", "cold climates", "[role-"] {
            assert!(!left.contains(body), "{case:?} keeps {body:?}");
        }
    }
}
