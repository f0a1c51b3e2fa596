//! Secrets never reach a part, and prose is left alone.

use hopscope_ingest::{Decoder, RedactionSettings};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1 as otlp;
use serde_json::json;

use crate::support::*;

/// Made up here, so that secret scanners find nothing in this file.
pub fn token(prefix: &str) -> String {
    format!("{prefix}{}", "A1B2C3D4".repeat(5))
}

pub fn strict() -> Decoder {
    let settings = RedactionSettings {
        emails: true,
        phones: true,
        cards: true,
        patterns: vec![r"case-\S+".into()],
        attributes: vec!["app.patient.*".into()],
    };
    Decoder::new(&settings, None).unwrap()
}

#[test]
fn credentials_are_found_at_any_offset() {
    let prefixes = "sk- sk-ant-api03- xai- pplx- glpat- xoxb- lsv2_pt_ github_pat_ tvly- sk_live_ rk_live_ gsk_ hf_ ghp_ gho_ ghs_ whsec_ AIza ya29.";
    let key = |label: &str| format!("-----{label} RSA PRIVATE KEY-----");
    let mut secrets: Vec<_> = prefixes.split(' ').map(|prefix| (String::new(), token(prefix), "")).collect();
    secrets.extend([
        (String::new(), token("AKIA")[..20].to_owned(), ""),
        (String::new(), format!("{0}.{0}.{1}", token("eyJ").repeat(9), token("")), ""),
        (String::new(), format!("{}\n{}\n{}", key("BEGIN"), token(""), key("END")), ""),
        ("Bearer ".into(), token(""), ""),
        ("postgres://app:".into(), "hunter2".into(), "@db/app"),
    ]);
    let names = "Authorization X-Api-Key apikey API_KEY apiKey password client_secret SECRET_KEY access_token refreshToken Set-Cookie";
    secrets.extend(names.split(' ').map(|name| (format!("{{'{name}': '"), token(""), "'}")));
    for (before, secret, after) in secrets {
        for padding in (0..60).step_by(7).map(|length| format!("task-list {} ", "x".repeat(length))) {
            let text = format!("{padding}{before}{secret}{after} end");
            assert_eq!(decoder().redact(&text), format!("{padding}{before}[REDACTED]{after} end"));
        }
    }
}

#[test]
fn prose_and_code_are_left_alone() {
    for text in [
        "the task-force-on-climate-related-2024-disclosures met a risk-Adjusted-return-on-capital-2024 goal",
        "the bearer of bad news has bearer responsibilities; use sk-learn-for-machine-learning",
        "api_key = settings.openai_key; password: required; see https://example.com:8080/a@b",
        r#"{"prior_authorization": "approved", "api_key": {"type": "string"}, "max_tokens": "100"}"#,
    ] {
        assert_eq!(decoder().redact(text), text);
    }
    let numbers =
        "on 2027-01-02 08:35:03 at 1798873678123456789, 10.0.0.1 paid 0.4111111111111111 for order 4111111111111112";
    assert_eq!(strict().redact(numbers), numbers);
}

#[test]
fn every_place_in_a_span_is_redacted() {
    let secret = token("sk-");
    let quoted =
        json!([{"role": "user", "content": json!({"note": format!("key:\n{secret}")}).to_string()}]).to_string();
    let values = [
        json!({"a": secret}),
        json!({"a": [{"b": [secret]}]}),
        json!({secret.clone(): 1}),
        json!({"gen_ai.input.messages": quoted}),
        json!({"input.value": json!({"headers": {"x-api-key": token("").repeat(4)}}).to_string()}),
        json!({"http.request.header.authorization": [format!("Basic {}", token(""))]}),
    ];
    let blank = || span(1, "", json!({}));
    let mut requests = vec![
        traces(&secret, vec![blank()]),
        traces("", vec![span(1, &secret, json!({}))]),
        traces("", vec![otlp::Span { status: Some(otlp::Status { code: 2, message: secret.clone() }), ..blank() }]),
    ];
    for values in values {
        let link = otlp::span::Link { attributes: attributes(&values), ..Default::default() };
        requests.push(traces("", vec![span(1, "", values.clone())]));
        requests.push(traces("", vec![otlp::Span { events: vec![event("e", values.clone())], ..blank() }]));
        requests.push(traces("", vec![otlp::Span { links: vec![link], ..blank() }]));
        let mut request = traces("", vec![blank()]);
        request.resource_spans[0].resource = Some(Resource { attributes: attributes(&values), ..Default::default() });
        requests.push(request);
    }
    for request in requests {
        let parts = pack([decode(decoder(), &request)]);
        let (span, content) = first(&parts);
        let stored = format!("{span:?} {}", String::from_utf8_lossy(&export(&parts)[0].1));
        assert!(content.redacted && stored.contains("[REDACTED]") && !stored.contains("A1B2"), "{stored}");
    }
}

#[test]
fn personal_data_goes_on_request() {
    let text = "ann.lee@example.co.uk, +44 20 7946 0958, (415) 555-0132, 4111 1111 1111 1111, case-77";
    assert_eq!(decoder().redact(text), text);
    assert_eq!(strict().redact(text), ["[REDACTED]"; 5].join(", "));
    assert_eq!(
        strict().redact(r#"{"card": 4111111111111111, "to": "a\nann@example.com"}"#),
        r#"{"card": "[REDACTED]", "to": "a\n[REDACTED]"}"#
    );

    let values = json!({"app.patient.age": 40, "app.card": 4_111_111_111_111_111_i64, "app.plan": "pro"});
    let (_, content) = first(&pack([decode(&strict(), &traces("", vec![span(1, "", values)]))]));
    assert_eq!(
        json!(content.attributes),
        json!({"app.patient.age": "[REDACTED]", "app.card": "[REDACTED]", "app.plan": "pro"})
    );
}

#[test]
fn a_bad_pattern_is_named() {
    let settings = RedactionSettings { patterns: vec!["(".into()], ..Default::default() };
    assert!(Decoder::new(&settings, None).err().unwrap().to_string().starts_with(r#"redaction pattern "(""#));
}
