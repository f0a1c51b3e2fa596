//! Each provider's wire format, and the ways in which a request to it goes wrong.

use super::model::*;
use super::*;

const VERDICT: &str = r#"{"goal_achieved": {"reason": "It answers.", "score": 1}}"#;

#[derive(Clone, Copy)]
struct Provider {
    name: &'static str,
    path: &'static str,
    key_header: (&'static str, &'static str),
    /// Where a request has the judge's schema, a tool's name, and a tool's result.
    places: [Option<&'static str>; 3],
    /// With 1,000 tokens in, of which 400 from the cache, and 100 out.
    answer: fn(Says) -> Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Says {
    Text(&'static str),
    ToolCall,
    CutOff,
    Refusal,
}

impl Says {
    fn text(self) -> &'static str {
        if let Self::Text(text) = self { text } else { "{\"goal" }
    }

    fn pick(self, [stop, tool, length, refusal]: [&'static str; 4]) -> &'static str {
        match self {
            Self::Text(_) => stop,
            Self::ToolCall => tool,
            Self::CutOff => length,
            Self::Refusal => refusal,
        }
    }
}

const PROVIDERS: [Provider; 5] = [
    Provider {
        name: "openai",
        path: "/chat/completions",
        key_header: ("authorization", "Bearer the-key"),
        places: [
            Some("/response_format/json_schema/schema"),
            Some("/tools/0/function/name"),
            Some("/messages/3/content"),
        ],
        answer: |says| {
            let message = match says {
                Says::ToolCall => {
                    json!({"tool_calls": [{"id": "t", "type": "function", "function": {"name": "search", "arguments": r#"{"query":"trials"}"#}}]})
                }
                Says::Refusal => json!({"content": null, "refusal": "I cannot."}),
                _ => json!({"content": says.text()}),
            };
            let mut body = completion(message, says.pick(["stop", "tool_calls", "length", "stop"]));
            body["usage"]["prompt_tokens_details"] = json!({"cached_tokens": 400});
            body
        },
    },
    Provider {
        name: "openai_responses",
        path: "/responses",
        key_header: ("authorization", "Bearer the-key"),
        places: [Some("/text/format/schema"), Some("/tools/0/name"), Some("/input/3/output")],
        answer: |says| {
            let message = |part| json!({"type": "message", "id": "m", "role": "assistant", "content": [part]});
            let item = match says {
                Says::ToolCall => {
                    json!({"type": "function_call", "call_id": "t", "name": "search", "arguments": r#"{"query":"trials"}"#})
                }
                Says::Refusal => message(json!({"type": "refusal", "refusal": "I cannot."})),
                _ => message(json!({"type": "output_text", "text": says.text()})),
            };
            let usage = json!({"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100, "input_tokens_details": {"cached_tokens": 400}});
            let status = says.pick(["completed", "completed", "incomplete", "completed"]);
            json!({"id": "resp", "model": "m", "status": status, "output": [item], "usage": usage})
        },
    },
    Provider {
        name: "anthropic",
        path: "/v1/messages",
        key_header: ("x-api-key", "the-key"),
        places: [Some("/output_config/format/schema"), Some("/tools/0/name"), Some("/messages/2/content/0/content")],
        answer: |says| {
            let block = match says {
                Says::ToolCall => {
                    json!({"type": "tool_use", "id": "t", "name": "search", "input": {"query": "trials"}})
                }
                _ => json!({"type": "text", "text": says.text()}),
            };
            let usage = json!({"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 100});
            json!({"model": "m", "content": [block], "stop_reason": says.pick(["end_turn", "tool_use", "max_tokens", "refusal"]), "usage": usage})
        },
    },
    Provider {
        name: "gemini",
        path: "/v1beta/models/m:generateContent",
        key_header: ("x-goog-api-key", "the-key"),
        places: [
            Some("/generationConfig/responseJsonSchema"),
            Some("/tools/0/functionDeclarations/0/name"),
            Some("/contents/2/parts/0/functionResponse/response/content"),
        ],
        answer: |says| {
            let part = match says {
                Says::ToolCall => json!({"functionCall": {"name": "search", "args": {"query": "trials"}}}),
                Says::Refusal => return json!({"promptFeedback": {"blockReason": "SAFETY"}}),
                _ => json!({"text": says.text()}),
            };
            let usage = json!({"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 100});
            let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": says.pick(["STOP", "STOP", "MAX_TOKENS", ""])});
            json!({"candidates": [candidate], "usageMetadata": usage})
        },
    },
    Provider {
        name: "bedrock",
        path: "/model/m/converse",
        key_header: ("authorization", "Bearer the-key"),
        places: [
            None,
            Some("/toolConfig/tools/0/toolSpec/name"),
            Some("/messages/2/content/0/toolResult/content/0/text"),
        ],
        answer: |says| {
            let block = match says {
                Says::ToolCall => {
                    json!({"toolUse": {"toolUseId": "t", "name": "search", "input": {"query": "trials"}}})
                }
                _ => json!({"text": says.text()}),
            };
            let stop = says.pick(["end_turn", "tool_use", "max_tokens", "guardrail_intervened"]);
            let usage = json!({"inputTokens": 600, "cacheReadInputTokens": 400, "outputTokens": 100});
            json!({"output": {"message": {"role": "assistant", "content": [block]}}, "stopReason": stop, "usage": usage})
        },
    },
];

/// For each provider, a server whose model `m` follows the script, and a run on it.
fn with_each(settings: &str, script: fn(Provider, usize) -> Reply, check: impl Fn(Provider, &Model, &Server, &str)) {
    let models = PROVIDERS.map(|provider| Model::start(move |_, before| script(provider, before)));
    let table = |(provider, model): (&Provider, &Model)| {
        format!(
            "[eval.models.{0}]\nprovider = '{0}'\nmodel = 'm'\nurl = '{1}'\nkey_env = 'KEY'\n",
            provider.name, model.url
        )
    };
    let config: String = PROVIDERS.iter().zip(&models).map(table).collect();
    let server = Server::with_environment(&format!("[eval]\n{settings}\n{config}"), &[("KEY", "the-key")]);
    let run = send_research(&server);
    for (provider, model) in PROVIDERS.into_iter().zip(&models) {
        eprintln!("with {}", provider.name);
        check(provider, model, &server, &run);
    }
}

fn judge(server: &Server, run: &str, provider: Provider) -> Value {
    server.post(&format!("/api/runs/{run}/judge"), &json!({"model": provider.name, "judges": ["goal"]}))
}

#[test]
fn a_verdict_is_asked_for_and_read_after_a_rate_limit_and_an_outage() {
    let script = |provider: Provider, before| match before {
        0 => Reply::Status(429, json!({"message": "slow down"})),
        1 => Reply::Status(529, json!({})),
        _ => Reply::Json((provider.answer)(Says::Text(VERDICT))),
    };
    with_each("", script, |provider, model, server, run| {
        let report = judge(server, run, provider);
        assert_eq!(score(&report, "goal_achieved")["value"], 1.0, "{report}");
        let usage = &report["spend"]["usage"];
        assert_eq!([&usage["input_tokens"], &usage["cache_read_tokens"], &usage["output_tokens"]], [1000, 400, 100]);

        let [_, _, request] = &model.requests()[..] else { panic!("not three requests") };
        assert_eq!(request.path, provider.path);
        assert_eq!(request.headers[provider.key_header.0], provider.key_header.1);
        assert!(request.body.get("model").is_none_or(|model| model == "m"), "{}", request.body);
        assert!(!request.body.to_string().contains("temperature"));
        if let Some(place) = provider.places[0] {
            assert_eq!(request.body.pointer(place).unwrap()["required"], json!(["goal_achieved"]));
        }
    });
}

#[test]
fn a_tool_loop_is_driven_in_each_format() {
    let script = |provider: Provider, before| {
        Reply::Json((provider.answer)(if before == 0 { Says::ToolCall } else { Says::Text("Well.") }))
    };
    with_each("", script, |provider, model, server, run| {
        let report = server.post("/api/replays", &json!({"run": run, "agent": "researcher", "model": provider.name}));
        assert_eq!([&report["ending"], &report["after"]["output"]], ["completed", "Well."], "{report}");
        let body = &model.requests()[1].body;
        let found = [1, 2].map(|place| body.pointer(provider.places[place].unwrap()).cloned().unwrap_or_default());
        assert_eq!(found, ["search", "COP 2.1 at -15 C"], "{body}");
    });
}

#[test]
fn what_is_no_verdict_is_no_score() {
    let script = |provider: Provider, before| match before {
        0 => Reply::Json((provider.answer)(Says::Refusal)),
        1 => Reply::Json((provider.answer)(Says::CutOff)),
        2 => Reply::Garbage,
        3 => Reply::Json(json!({})),
        4 => Reply::Status(401, json!({"error": {"message": "the-key is wrong"}})),
        5 => Reply::Status(429, json!({"error": {"message": "pay up", "code": "insufficient_quota"}})),
        _ => Reply::Json((provider.answer)(Says::Text(r#"{"goal_achieved": {"reason": "Superb.", "score": 7}}"#))),
    };
    with_each("", script, |provider, model, server, run| {
        for why in ["refused", "cut off", "malformed", "malformed", "401: [key] is wrong", "pay up", "from 0 to 1"] {
            let verdict = score(&judge(server, run, provider), "goal_achieved");
            assert_eq!(verdict["value"], Value::Null);
            assert_has(&verdict["reason"], "not judged, because");
            assert_has(&verdict["reason"], why);
        }
        assert_eq!(model.requests().len(), 8, "only the invalid verdict is asked for again");
    });
}

#[test]
fn a_silent_model_is_given_up_on() {
    with_each(
        "timeout = '100ms'\nretries = 0",
        |_, _| Reply::Silence,
        |provider, _, server, run| {
            let report = judge(server, run, provider);
            assert_has(&score(&report, "goal_achieved")["reason"], "did not answer within 100 ms");
            assert_eq!(report["worth_retrying"], json!(["goal"]));
        },
    );
}
