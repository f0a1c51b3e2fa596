//! A model's server that answers from a script.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;

use crate::support::*;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub enum Reply {
    Json(Value),
    /// It asks for no wait before a retry.
    Status(u16, Value),
    Garbage,
    Silence,
}

pub struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Model {
    /// The script gets each request, and how many came before it.
    pub fn start(script: impl Fn(&Request, usize) -> Reply + Send + Sync + 'static) -> Self {
        let (script, requests) = (Arc::new(script), Arc::<Mutex<Vec<Request>>>::default());
        let seen = requests.clone();
        let serve = move |uri: Uri, headers: HeaderMap, body: String| {
            let request = Request { path: uri.path().into(), headers, body: serde_json::from_str(&body).unwrap() };
            let mut seen = seen.lock();
            let reply = script(&request, seen.len());
            seen.push(request);
            async {
                let (status, body) = match reply {
                    Reply::Json(body) => (200, body.to_string()),
                    Reply::Status(status, body) => (status, body.to_string()),
                    Reply::Garbage => (200, "{\"choices\": [".into()),
                    Reply::Silence => std::future::pending().await,
                };
                (
                    StatusCode::from_u16(status).unwrap(),
                    [("content-type", "application/json"), ("retry-after", "0")],
                    body,
                )
            }
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Self { url, requests, _runtime: runtime }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    /// A server to which this is `OPENAI_BASE_URL`.
    pub fn server(&self, config: &str) -> Server {
        Server::with_environment(config, &[("OPENAI_BASE_URL", &format!("{}/v1", self.url))])
    }
}

/// In OpenAI's format, for 1,000 tokens in and 100 out: $0.0028.
pub fn completion(message: Value, finish_reason: &str) -> Value {
    let choice = json!({"message": message, "finish_reason": finish_reason});
    json!({"model": "gpt-4.1", "choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}})
}

pub fn text(text: &str) -> Reply {
    Reply::Json(completion(json!({"role": "assistant", "content": text}), "stop"))
}

pub fn tool_calls<'a>(calls: impl IntoIterator<Item = (&'a str, String)>) -> Reply {
    let call = |(position, (name, arguments))| json!({"id": format!("call_{position}"), "type": "function", "function": {"name": name, "arguments": arguments}});
    let calls: Value = calls.into_iter().enumerate().map(call).collect();
    Reply::Json(completion(json!({"role": "assistant", "tool_calls": calls}), "tool_calls"))
}

impl Request {
    pub fn is_for_judge(&self) -> bool {
        self.body["response_format"].is_object()
    }

    /// Gives each criterion the score that `scores` names, else 4, a pass or no drift.
    pub fn verdict(&self, scores: &[(&str, u64)]) -> Reply {
        let criteria = self.body["response_format"]["json_schema"]["schema"]["properties"].as_object().unwrap();
        let verdict = |(name, schema): (&String, &Value)| {
            let usual = match schema["properties"]["score"]["enum"][0].as_u64() {
                _ if name == "first_drift" => 0,
                Some(0) => 1,
                _ => 4,
            };
            let score = scores.iter().find(|(wanted, _)| wanted == name).map_or(usual, |(_, score)| *score);
            (name.clone(), json!({"reason": format!("As to {name}."), "score": score}))
        };
        text(&criteria.iter().map(verdict).collect::<Value>().to_string())
    }

    pub fn last_message(&self) -> &Value {
        self.body["messages"].as_array().unwrap().last().unwrap()
    }
}
