//! Packing, thinning, searching and repacking.

use hopscope_ingest::{ArchiveError, Contents, Decoder, Packer, RedactionSettings, annotation_part};
use hopscope_model::{Annotation, Origin, Part, Remark, SpanId, Timestamp};
use opentelemetry_proto::tonic::trace::v1 as otlp;
use serde_json::json;

use crate::support::*;

/// Text that does not compress.
fn noise(seed: u64, words: u64) -> String {
    (0..words).map(|word| format!("{:x} ", hopscope_model::stable_hash(format!("{seed} {word}")))).collect()
}

fn chat(id: u64, texts: &[String]) -> otlp::Span {
    let history: Vec<_> = texts.iter().map(|text| json!({"role": "user", "content": text})).collect();
    span(id, "chat", json!({"gen_ai.operation.name": "chat", "gen_ai.input.messages": json!(history).to_string()}))
}

fn one_by_one(spans: &[otlp::Span]) -> Vec<Part> {
    pack(spans.iter().map(|span| decode(decoder(), &traces("", vec![span.clone()]))))
}

#[test]
fn a_growing_history_is_kept_once() {
    let texts: Vec<_> = (0..20).map(|seed| noise(seed, 500)).collect();
    let spans: Vec<_> = (1..=20).map(|length| chat(length as u64, &texts[..length])).collect();
    let parts = one_by_one(&spans);
    assert!(parts[19].bodies.len() < parts[0].bodies.len() * 3 / 2);
    assert_eq!(exported_spans(&parts), spans);
}

#[test]
fn what_another_run_has_had_is_set_apart_and_changes_nothing_else() {
    let sent = |run: u8| {
        let history = [noise(1, 100), noise(run.into(), 100), noise(2, 100)];
        vec![otlp::Span { trace_id: vec![run; 16], ..chat(1, &history) }]
    };
    let mut packer = Packer::new(Some(Default::default()));
    let mut send = |run| {
        packer.clear();
        packer.pack(&[decode(decoder(), &traces("", sent(run)))], Timestamp(1), Origin::Live).remove(0)
    };
    let parts = [11, 11, 12, 13, 11].map(&mut send);
    assert_eq!(parts.each_ref().map(|part| part.common.len()), [0, 0, 2, 2, 2]);
    let ending = |part: &Part| part.bodies[part.bodies.len() - part.common.iter().sum::<usize>()..].to_vec();
    assert_eq!((ending(&parts[2]), parts[0].digest), (ending(&parts[3]), parts[4].digest));
    assert_eq!(exported_spans(&parts[3..4]), sent(13));
    assert!(open(&parts[3..4]).find(&noise(2, 3)).unwrap().is_some());

    let mut cut_short = parts[3].clone();
    cut_short.bodies.truncate(cut_short.bodies.len() - cut_short.common[1]);
    assert!(matches!(open(&[cut_short]).text(), Err(ArchiveError::Damaged(_))));
}

#[test]
fn a_resent_span_makes_no_part_until_its_run_is_forgotten() {
    let request = traces("", vec![chat(1, &[noise(1, 50)])]);
    let mut packer = Packer::default();
    let send = |packer: &mut Packer| packer.pack(&[decode(decoder(), &request)], Timestamp(1), Origin::Live);
    let first = send(&mut packer);
    assert_eq!(send(&mut packer), []);
    packer.forget(first[0].trace_id);
    assert_eq!(send(&mut packer), first);
    packer.clear();
    assert_eq!(send(&mut packer), first);
}

#[test]
fn runs_can_be_left_out_of_a_batch() {
    let other = otlp::Span { trace_id: vec![8; 16], ..chat(3, &[]) };
    let mut batch = decode(decoder(), &traces("", vec![chat(1, &[]), other, chat(2, &[])]));
    assert_eq!(batch.runs().count(), 2);
    batch.retain_runs(|_, spans| spans == 1);
    assert_eq!((batch.accepted(), batch.runs().next().unwrap().to_bytes()), (1, [8; 16]));
}

#[test]
fn a_thinned_span_keeps_its_metadata_and_its_error() {
    let mut sent = chat(1, &["private".into()]);
    sent.status = Some(otlp::Status { code: 2, message: "boom\nTraceback (most recent call last):\n  private".into() });
    let parts = [Part { bodies: Vec::new(), ..one_by_one(&[sent]).remove(0) }];
    let (span, content) = first(&parts);
    assert_eq!((span.error.unwrap().as_str(), content.thinned), ("boom", true));
    assert_eq!(json!(content.attributes), json!({"gen_ai.operation.name": "chat"}));
    assert_eq!(exported_spans(&parts)[0].status, Some(otlp::Status { code: 2, message: "boom".into() }));
    assert!(open(&parts).repack(decoder(), Packer::default()).unwrap().is_none());
}

#[test]
fn a_damaged_part_is_counted_or_named() {
    let mut parts = one_by_one(&[chat(1, &[noise(1, 50)]), chat(2, &[noise(2, 50)])]);
    let pin = Annotation { key: "pin".into(), at: Timestamp(5), remark: Remark::Pin };
    parts.push(annotation_part(parts[0].trace_id, std::slice::from_ref(&pin), Timestamp(5)));
    parts[0].metadata[40] ^= 1;
    parts[1].bodies[40] ^= 1;
    let contents = Contents::of(&parts);
    assert_eq!((contents.spans.len(), contents.damaged_parts, contents.annotations), (1, 1, vec![pin]));
    assert!(
        matches!(open(&parts).content(contents.spans[0].id), Err(ArchiveError::Damaged(digest)) if digest == parts[1].digest)
    );
}

#[test]
fn search_sees_through_escapes_and_skips_images() {
    let image = "iVBORw0KGgo".repeat(300_000);
    let arguments = r#"{"city": "Z\u00fcrich\nOld Town"}"#.to_owned();
    let spans = [
        chat(3, std::slice::from_ref(&arguments)),
        chat(2, &[arguments, format!("see data:image/png;base64,{image} here")]),
        chat(1, &["other".into()]),
    ];
    let parts = one_by_one(&spans);
    let mut archive = open(&parts);
    let text = archive.text().unwrap();
    assert!(text.contains("Zürich\nOld Town") && text.contains("base64, here") && text.len() < 1000, "{text:.1000}");
    let hit = archive.find("ZÜRICH old").unwrap().unwrap();
    assert_eq!(hit.span_id, SpanId::new(2).unwrap());
    assert!(hit.snippet.contains("Zürich Old Town"), "{hit:?}");
    assert_eq!(archive.find("Geneva").unwrap(), None);
    assert_eq!(exported_spans(&parts), spans);
}

#[test]
fn large_runs_are_split_into_parts_and_requests() {
    let spans: Vec<_> = (1..=8).map(|id| chat(id, &[format!("{id} words ").repeat(70_000)])).collect();
    let parts = pack([decode(decoder(), &traces("", spans.clone()))]);
    assert_eq!((parts.len(), export(&parts).len()), (4, 2));
    assert_eq!(exported_spans(&parts), spans);
}

#[test]
fn repacking_applies_new_settings_and_keeps_the_origin() {
    let batch = decode(decoder(), &traces("", vec![chat(1, &["ask ann@example.com".into()])]));
    let parts = Packer::default().pack(&[batch], Timestamp(9), Origin::Import);
    let stricter = Decoder::new(&RedactionSettings { emails: true, ..Default::default() }, None).unwrap();
    let parts = open(&parts).repack(&stricter, Packer::default()).unwrap().unwrap();
    assert_eq!((parts[0].received, parts[0].origin), (Timestamp(9), Origin::Import));
    assert_eq!(first(&parts).0.task.unwrap(), "ask [REDACTED]");
}

#[test]
fn repacking_makes_one_part_of_many_and_keeps_the_last_arrival() {
    let spans: Vec<_> = (1..=5).map(|id| chat(id, &[noise(id, 20)])).collect();
    let arrive = |time: i64, span: &otlp::Span| {
        Packer::default().pack(&[decode(decoder(), &traces("", vec![span.clone()]))], Timestamp(time), Origin::Live)
    };
    let resend = &spans[0];
    let parts: Vec<_> = (1..).zip(spans.iter().chain([resend])).flat_map(|(time, span)| arrive(time, span)).collect();
    let repacked = open(&parts).repack(decoder(), Packer::default()).unwrap().unwrap();
    assert_eq!((parts.len(), Vec::from_iter(repacked.iter().map(|part| part.received))), (6, vec![Timestamp(5)]));
    assert_eq!(exported_spans(&repacked), spans);
}

#[test]
fn batches_that_are_packed_together_share_a_part_and_keep_their_scopes() {
    let batch = |id, scope| decode(decoder(), &traces(scope, vec![chat(id, &[noise(id, 20)])]));
    let parts = Packer::default().pack(&[batch(1, "a"), batch(2, "b"), batch(3, "b")], Timestamp(1), Origin::Live);
    assert_eq!(parts.len(), 1);
    assert_eq!(export(&parts), export(&pack([batch(1, "a"), batch(2, "b"), batch(3, "b")])));
}
