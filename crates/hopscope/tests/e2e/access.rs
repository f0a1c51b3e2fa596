//! Who gets in.

use reqwest::Method;

use crate::support::*;

const WITH_KEYS: &str = "server.require_keys = true";

fn make_key(server: &Server, project: &str, scope: &str) -> String {
    server.cli(&["keys", "create", "--scope", scope, "--project", project]).trim().to_owned()
}

#[test]
fn other_sites_pages_can_neither_read_nor_write() {
    let server = Server::start();
    for (method, path) in [(Method::GET, "/api/runs"), (Method::POST, "/v1/traces"), (Method::POST, "/mcp")] {
        for (header, value) in [
            ("host", "rebound.example:4318"),
            ("host", "127.0.0.1.example"),
            ("origin", "https://elsewhere.example"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
            ("sec-fetch-site", "cross-site"),
        ] {
            let request = server.request(method.clone(), path).header(header, value).json(&json!({}));
            assert_eq!(answer(request).0, 403, "{path} with {header}: {value}");
        }
    }
    success(server.request(Method::POST, "/v1/traces").header("origin", &server.url).json(&json!({})));
    success(server.request(Method::GET, "/api/runs").header("host", "localhost:4318"));
    let linked_page = server.request(Method::GET, "/runs/abc").header("sec-fetch-site", "cross-site").send().unwrap();
    assert!(linked_page.status() == 200 && linked_page.headers().contains_key("content-security-policy"));
}

#[test]
fn a_key_opens_its_own_project_until_it_is_revoked() {
    let mut server = Server::with_config(WITH_KEYS);
    let (ingest, read) = (make_key(&server, "shop", "ingest"), make_key(&server, "shop", "read"));
    server.restart();
    let run = small_run("Why?");
    let langfuse_path = format!("{}/api/public/otel/v1/traces", server.url);
    success(server.http.post(langfuse_path).basic_auth("pk", Some(&ingest)).json(&request(&run)));

    let path = format!("/api/runs/{}", run[0].trace_id);
    let get = |key: &str| answer(server.http.get(format!("{}{path}", server.url)).bearer_auth(key)).0;
    assert_eq!([get(&read), get(&ingest), get(server.key.as_ref().unwrap()), get("hsk_guess")], [200, 403, 404, 401]);
    success(server.request(Method::GET, &path).header("x-hopscope-project", "shop"));

    let keys = server.get("/api/keys");
    assert!(!keys.to_string().contains(&read));
    server.cli(&["keys", "revoke", keys["keys"][2]["id"].as_str().unwrap()]);
    assert_eq!(get(&read), 401);
}

#[test]
fn signing_in_sets_a_cookie_that_works_as_the_key() {
    let server = Server::with_config(WITH_KEYS);
    let session = format!("{}/api/session", server.url);
    assert_eq!(success(server.http.get(&session))["scope"], Value::Null);
    assert_eq!(answer(server.http.post(&session).json(&json!({"key": "hsk_guess"}))).0, 401);
    let signed_in = server.http.post(&session).json(&json!({"key": make_key(&server, "shop", "read")})).send().unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Strict"));
    let session = success(server.http.get(&session).header("cookie", cookie.split(';').next().unwrap()));
    assert_eq!((&session["scope"], &session["projects"]), (&json!("read"), &json!(["shop"])));
}

/// Every documented route, and those that OpenAPI cannot describe.
fn every_route(server: &Server, trace_id: &str) -> Vec<(Method, String)> {
    let grpc = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
    let undocumented = ["/v1/traces", "/v1/logs", "/v1/metrics", "/api/public/otel/v1/traces", grpc, "/mcp"];
    let mut routes: Vec<(Method, String)> = undocumented.map(|path| (Method::POST, path.into())).into();
    for (path, item) in server.get("/api/openapi.json")["paths"].as_object().unwrap() {
        let filled = path
            .split('/')
            .map(|part| if part.starts_with('{') { trace_id } else { part })
            .collect::<Vec<_>>()
            .join("/");
        routes.extend(
            item.as_object().unwrap().keys().map(|method| (method.to_uppercase().parse().unwrap(), filled.clone())),
        );
    }
    routes.retain(|(_, path)| !["/healthz", "/api/session"].contains(&path.as_str()));
    routes
}

#[test]
fn every_route_refuses_no_key_the_wrong_scope_and_another_projects_key() {
    let server = Server::with_config(WITH_KEYS);
    let run = small_run("a secret question");
    let trace_id = &run[0].trace_id;
    server.send(&run);
    server.settled(trace_id);
    let [ingest, read] = ["ingest", "read"].map(|scope| make_key(&server, "default", scope));
    let stranger = make_key(&server, "other", "admin");

    for (method, path) in every_route(&server, trace_id) {
        let call = |key: Option<&str>, project: Option<&str>| {
            let request = server.http.request(method.clone(), format!("{}{path}", server.url));
            let request = key.into_iter().fold(request, |request, key| request.bearer_auth(key));
            let request =
                project.into_iter().fold(request, |request, project| request.header("x-hopscope-project", project));
            let body = if path == "/api/sql" {
                json!({"query": "SELECT * FROM runs"})
            } else if path == "/api/keys" {
                json!({"scope": "read"})
            } else {
                json!({})
            };
            request.json(&body).send().unwrap()
        };
        let route = format!("{method} {path}");
        assert_eq!(call(None, None).status(), 401, "{route}");
        assert_eq!(call(Some(&stranger), Some("default")).status(), 403, "{route}");

        let sends =
            path.contains("/v1/") || path.ends_with("/Export") || (method == Method::POST && path.ends_with("/scores"));
        let reads = (method == Method::GET && path != "/api/keys")
            || ["/api/sql", "/api/alerts/check", "/mcp"].contains(&path.as_str());
        if !sends && !path.ends_with("/brake") {
            assert_eq!(call(Some(&ingest), None).status(), 403, "{route} with an ingest key");
        }
        if !reads {
            assert_eq!(call(Some(&read), None).status(), 403, "{route} with a read key");
        }
        if path != "/api/events" {
            let seen = call(Some(&stranger), None).bytes().unwrap();
            assert!(!String::from_utf8_lossy(&seen).contains("secret question"), "{route}");
        }
    }
    assert_eq!(server.settled(trace_id)["query"], "a secret question");
}
