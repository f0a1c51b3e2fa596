//! Laws, on seeded random input.

use hopscope_ingest::Contents;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::redaction::{strict, token};
use crate::support::{decode, decoder, event, export, exported_spans, open, pack, recordings, requests, span, traces};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn text(words: Vec<String>) -> impl Strategy<Value = String> {
    let awkward = ["\"", "\\", "\n", "é😀", "{\"", "[", "]", " ", "user", "\0"].map(String::from);
    vec(select([&awkward[..], &words, &["long ".repeat(30)]].concat()), 0..6).prop_map(|words| words.concat())
}

/// Values with the keys that messages have, some of them JSON inside a string.
fn value(words: Vec<String>) -> impl Strategy<Value = Value> {
    let keys =
        select(&["role", "content", "parts", "type", "text", "messages", "kwargs", "args", "tool_calls", "id"][..]);
    let leaf = prop_oneof![4 => text(words).prop_map(Value::from), 1 => any::<i32>().prop_map(Value::from)];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(keys.clone(), inner.clone(), 0..4).prop_map(|members| json!(members)),
            inner.prop_map(|value| value.to_string().into()),
        ]
    })
}

fn attributes() -> impl Strategy<Value = Value> {
    let keys = select(
        &[
            "gen_ai.input.messages",
            "gen_ai.output.messages",
            "input.value",
            "output.value",
            "llm.input_messages.0.message",
            "app.x",
        ][..],
    );
    (select(&["chat", "execute_tool", "invoke_agent"][..]), btree_map(keys, value(Vec::new()), 0..4)).prop_map(
        |(operation, values)| {
            let mut values = json!(values);
            values["gen_ai.operation.name"] = operation.into();
            values
        },
    )
}

#[test]
fn export_gives_back_what_was_sent_under_any_batching() {
    let sends = vec(vec(any::<Index>(), 1..4), 0..5);
    proptest!(config(150), |(values in vec((attributes(), attributes()), 1..6), sends in sends)| {
        let spans: Vec<_> = (1..).zip(values).map(|(id, (own, of_event))| {
            let mut span = span(id, "s", own);
            span.events.push(event("gen_ai.choice", of_event));
            span
        }).collect();
        let early = sends.iter().map(|picks| picks.iter().map(|pick| pick.get(&spans).clone()).collect());
        let parts = pack(early.chain([spans.clone()]).map(|spans| decode(decoder(), &traces("s", spans))));

        let mut exported = exported_spans(&parts);
        exported.sort_by_key(|span| span.start_time_unix_nano);
        prop_assert_eq!(&exported, &spans);
        let mut contents = Contents::of(&parts).spans;
        contents.sort_by_key(|span| span.start);
        prop_assert_eq!(&contents, &Contents::of(&pack([decode(decoder(), &traces("s", spans))])).spans);
        prop_assert!(contents.iter().all(|span| open(&parts).content(span.id).unwrap().is_some()));
    });
}

#[test]
fn whatever_is_accepted_of_mutated_requests_can_be_read_back() {
    let recorded: Vec<_> = recordings().iter().flat_map(|case| requests(case)).collect();
    let byte = prop_oneof![any::<u8>(), select(&b"\"\\{}[]:,"[..])];
    proptest!(config(1500), |(pick in any::<Index>(), changes in vec((any::<Index>(), byte), 1..12), noise in vec(any::<u8>(), 0..40))| {
        let (signal, encoding, mut body) = pick.get(&recorded).clone();
        for (at, byte) in changes {
            *at.get_mut(&mut body) = byte;
        }
        let parts = pack([body, noise].into_iter().flat_map(|body| decoder().decode(signal, encoding, body.into())));
        let (contents, mut archive) = (Contents::of(&parts), open(&parts));
        prop_assert_eq!(contents.damaged_parts, 0);
        prop_assert!(contents.spans.iter().all(|span| archive.content(span.id).unwrap().is_some()));
        prop_assert!(archive.find("heat").is_ok());
        prop_assert_eq!(export(&parts).is_empty(), contents.spans.is_empty());
        exported_spans(&parts);
    });
}

#[test]
fn redacted_json_stays_valid() {
    let secrets = [token("sk-"), format!("Bearer {}", token("")), "ann@example.com".into(), "case-7\"".into()];
    let strict = strict();
    proptest!(config(500), |(value in value(secrets.map(|secret| format!("\n{secret}\t")).into()))| {
        let sent = value.to_string();
        let redacted = strict.redact(&sent);
        prop_assert!(serde_json::from_str::<Value>(&redacted).is_ok(), "{redacted}");
        prop_assert!(!["A1B2", "ann@", "case-7"].iter().any(|secret| redacted.contains(secret)), "{redacted}");
    });
}
