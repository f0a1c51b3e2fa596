//! The OTLP transports' answers. tests/clients tries them with real exporters.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use reqwest::Method;
use reqwest::blocking::{Body, RequestBuilder};

use crate::support::*;

fn post(server: &Server, kind: &str, encoding: &str, body: impl Into<Body>) -> RequestBuilder {
    server
        .request(Method::POST, "/v1/traces")
        .header("content-type", kind)
        .header("content-encoding", encoding)
        .body(body)
}

fn compress(encoding: &str, plain: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    match encoding {
        "gzip" => GzEncoder::new(&mut packed, Compression::fast()).write_all(plain).unwrap(),
        "deflate" => ZlibEncoder::new(&mut packed, Compression::fast()).write_all(plain).unwrap(),
        "zstd" => zstd::stream::copy_encode(plain, &mut packed, 1).unwrap(),
        _ => packed.extend(plain),
    }
    packed
}

#[test]
fn every_compression_works_in_chunks() {
    let server = Server::start();
    for encoding in ["identity", "gzip", "deflate", "zstd"] {
        let run = small_run(encoding);
        let chunked = Body::new(std::io::Cursor::new(compress(encoding, request(&run).to_string().as_bytes())));
        assert_eq!(success(post(&server, "application/json; charset=utf-8", encoding, chunked)), json!({}));
        assert_eq!(server.get(&format!("/api/runs/{}", run[0].trace_id))["query"], encoding);
    }
}

#[test]
fn one_bad_span_is_counted_and_the_rest_are_kept() {
    let server = Server::start();
    let mut run = small_run("Why?");
    run[4].json["spanId"] = json!("0000000000000000");
    let partial = &server.post("/v1/traces", &request(&run))["partialSuccess"];
    assert_eq!(partial["rejectedSpans"], "1");
    assert!(partial["errorMessage"].as_str().unwrap().contains("zero"), "{partial}");
    assert_eq!(server.get(&format!("/api/runs/{}", run[0].trace_id))["span_count"], 4);
    assert_eq!(column(&server.get("/api/doctor")["problems"], "kind"), json!(["rejected_spans"]));
}

#[test]
fn a_request_that_cannot_be_read_is_refused_with_its_cause() {
    let server = Server::with_config("limits.request_mb = 1");
    let bomb = compress("gzip", &vec![b' '; 50 << 20]);
    for (kind, encoding, body, status, cause) in [
        ("application/json", "identity", b"{\"resourceSpans\":[".to_vec(), 400, "JSON"),
        ("application/x-protobuf", "identity", b"\x0a\x7fcut".to_vec(), 400, "protobuf"),
        ("application/json", "gzip", b"{}".to_vec(), 400, "not compressed"),
        ("application/json", "br", b"{}".to_vec(), 415, "gzip, deflate or zstd"),
        ("text/plain", "identity", b"{}".to_vec(), 415, "content-type"),
        ("application/json", "identity", vec![b' '; 2 << 20], 413, "limits.request_mb"),
        ("application/json", "gzip", bomb, 413, "limits.request_mb"),
    ] {
        let response = post(&server, kind, encoding, body).send().unwrap();
        assert_eq!(response.status(), status, "{cause}");
        assert_eq!(response.headers()["content-type"] == "application/x-protobuf", kind.contains("protobuf"));
        let text = String::from_utf8_lossy(&response.bytes().unwrap()).into_owned();
        assert!(text.contains(cause), "{text}");
    }
}

#[test]
fn empty_requests_and_metrics_are_acknowledged() {
    let server = Server::start();
    for path in ["/v1/traces", "/v1/logs", "/v1/metrics", "/api/public/otel/v1/traces"] {
        let response =
            server.request(Method::POST, path).header("content-type", "application/x-protobuf").send().unwrap();
        assert_eq!((response.status().as_u16(), response.bytes().unwrap().len()), (200, 0), "{path}");
        assert_eq!(server.post(path, &json!({})), json!({}));
    }
}

#[test]
fn grpc_takes_spans_and_names_what_it_refuses() {
    let server = Server::start();
    let http2 =
        reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).http2_prior_knowledge().build().unwrap();
    let export = |message: &[u8]| {
        let url = format!("http://{}/opentelemetry.proto.collector.trace.v1.TraceService/Export", server.grpc_address);
        let framed = [&[1][..], &(message.len() as u32).to_be_bytes(), message].concat();
        http2
            .post(url)
            .header("content-type", "application/grpc")
            .header("grpc-encoding", "gzip")
            .body(framed)
            .send()
            .unwrap()
    };
    let recording = corpus::named("pydantic-ai");
    for file in &recording.requests {
        assert_eq!(export(&compress("gzip", &std::fs::read(file).unwrap())).bytes().unwrap(), [0; 5][..]);
    }
    assert_eq!(
        server.get(&format!("/api/runs/{}", recording.trace_ids()[0]))["span_count"],
        recording.truth["span_count"]
    );
    assert_eq!(export(b"not gzip").headers()["grpc-status"], "3");
}

#[test]
fn a_span_comes_back_as_sent_less_its_credentials() {
    let mut server = Server::start();
    let secret = format!("sk-ant-api03-{}", "Zx9".repeat(20));
    let root = Span::workflow("research", 0..100);
    let call = root
        .chat("gpt-4.1", 10, 1, 0..50)
        .saying(&format!("use {secret}"), "a\0b")
        .with("order.id", 9_007_199_254_740_993_u64);
    server.send(&[call.clone(), root.clone().failed(&format!("bad key {secret}"))]);
    let span = server.get(&format!("/api/runs/{}/spans/{}", root.trace_id, call.id));
    assert_eq!(span["attributes"]["order.id"], 9_007_199_254_740_993_u64);
    assert_eq!(span["output_messages"][0]["parts"][0]["content"], "a\0b");
    let prompt: Value = serde_json::from_str(span["attributes"]["gen_ai.input.messages"].as_str().unwrap()).unwrap();
    assert!(prompt[0]["parts"][0]["content"].as_str().unwrap().starts_with("use "));
    assert!(!format!("{span}{}", server.settled(&root.trace_id)).contains("Zx9"));
    server.stop();
}
