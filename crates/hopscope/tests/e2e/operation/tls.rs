//! TLS on both ports.

use reqwest::Certificate;
use reqwest::blocking::Client;

use super::*;

/// Self-signed for 127.0.0.1, for these tests only.
const CERTIFICATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls/certificate.pem");
const KEY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls/key.pem");

#[test]
fn both_ports_speak_tls_and_nothing_else() {
    let mut server = Server::with_config(&format!("server.tls = {{certificate = '{CERTIFICATE}', key = '{KEY}'}}"));
    assert!(server.url.starts_with("https://"));
    assert!(server.request(Method::GET, "/healthz").send().is_err(), "an unknown certificate was trusted");
    assert!(server.http.get(server.url.replace("https", "http")).send().is_err());

    let certificate = Certificate::from_pem(&std::fs::read(CERTIFICATE).unwrap()).unwrap();
    server.http = Client::builder().no_proxy().tls_certs_only([certificate]).build().unwrap();
    let run = stored_run(&server, "Why?");
    assert!(has_bodies(&server, &run));
    let second_port = server.http.get(format!("https://{}/healthz", server.grpc_address)).send().unwrap();
    assert_eq!(second_port.status(), 200);

    server.kill();
    server.configure(&format!("server.tls = {{certificate = '{CERTIFICATE}', key = 'missing.pem'}}"));
    assert!(failure(&mut server.serve_command()).contains("cannot read key missing.pem"));
}
