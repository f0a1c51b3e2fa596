//! Dialects and quirks that no recording shows.

use hopscope_ingest::{Contents, Decoder, Encoding, RedactionSettings, Signal};
use hopscope_model::{Budget, Money, Part, ScoreTarget};
use opentelemetry_proto::tonic::logs::v1 as logs;
use opentelemetry_proto::tonic::trace::v1 as otlp;
use prost::Message;
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn check(scope: &str, name: &str, values: Value, expected: &str) {
    let described = describe(&normalise(scope, span(1, name, values)).0);
    assert_eq!(described.replace(&format!(" {name:?}"), ""), expected);
}

fn usage(input: u64, output: u64, more: Value) -> Value {
    let mut values = more;
    values["gen_ai.usage.input_tokens"] = input.into();
    values["gen_ai.usage.output_tokens"] = output.into();
    values
}

#[test]
fn langsmith_has_its_own_kinds_and_reprs() {
    check("", "r", json!({"langsmith.span.kind": "retriever", "gen_ai.operation.name": "embeddings"}), "retriever");
    check("", "p", json!({"langsmith.span.kind": "prompt", "gen_ai.operation.name": "chat"}), "step");
    check(
        "",
        "writer",
        json!({"langsmith.span.kind": "chain", "langsmith.metadata.langgraph_node": "writer"}),
        "step GRAPH_NODE",
    );
    let details =
        json!({"langsmith.span.kind": "llm", "gen_ai.usage.input_token_details": "{'audio': 0, 'cache_read': 4}"});
    check("", "c", usage(10, 2, details), "llm tokens=10/2/4/-/-");
}

#[test]
fn mlflow_encodes_everything_as_json() {
    let tokens = json!({"input_tokens": 10, "output_tokens": 2, "cache_read_input_tokens": 4}).to_string();
    let values =
        json!({"mlflow.spanType": "\"CHAT_MODEL\"", "mlflow.llm.model": "\"m\"", "mlflow.chat.tokenUsage": tokens});
    check("", "c", values, "llm model=m tokens=10/2/4/-/-");
    check(
        "",
        "a",
        json!({"mlflow.spanType": "\"AGENT\"", "mlflow.spanInputs": r#"{"question": "why"}"#}),
        "agent agent=a task=why",
    );
}

#[test]
fn old_openllmetry_flattens_its_messages() {
    let values = json!({
        "llm.request.type": "chat", "gen_ai.system": "OpenAI", "gen_ai.usage.prompt_tokens": 5,
        "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "hi",
        "gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.finish_reason": "length",
        "gen_ai.completion.0.tool_calls.0.name": "f", "llm.request.functions.0.name": "f", "llm.top_k": 3,
    });
    check("", "c", values.clone(), "llm task=hi provider=openai tokens=5/-/-/-/- finish=length");
    let (_, content) = normalise("", span(1, "", values));
    assert_eq!(outline(&content.output_messages), "assistant(tool_call)");
    assert_eq!((content.tool_definitions[0].name.as_str(), json!(content.parameters)), ("f", json!({"top_k": 3})));
}

#[test]
fn tokens_come_to_one_meaning() {
    let cached = |count| json!({"gen_ai.request.model": "m", "gen_ai.system": "anthropic", "gen_ai.usage.cache_read.input_tokens": count});
    let call = "llm provider=anthropic model=m tokens";
    check("", "c", usage(10, 2, cached(4)), &format!("{call}=10/2/4/-/-"));
    check("", "c", usage(10, 2, cached(40)), &format!("{call}=50/2/40/-/- ADDED_CACHE"));
    check("openlit.instrumentation.anthropic", "c", usage(10, 2, cached(4)), &format!("{call}=14/2/4/-/- ADDED_CACHE"));

    let thinking = |model, total| json!({"gen_ai.request.model": model, "gen_ai.usage.reasoning_tokens": 3, "gen_ai.usage.total_tokens": total});
    check("", "c", usage(10, 8, thinking("m", 21)), "llm model=m tokens=10/11/-/-/3 ADDED_REASONING");
    check(
        "gcp.vertex.agent",
        "call_llm",
        usage(10, 8, thinking("gemini-3", 18)),
        "llm model=gemini-3 tokens=10/8/-/-/3",
    );
    check(
        "gcp.vertex.agent",
        "call_llm",
        usage(10, 8, thinking("gemini/g", 18)),
        "llm model=gemini/g tokens=10/5/-/-/3 REMOVED_REASONING",
    );

    let langfuse = |usage: Value| json!({"langfuse.observation.type": "generation", "langfuse.observation.usage_details": usage.to_string()});
    check(
        "",
        "c",
        langfuse(json!({"input": 10, "input_cache_read": 4, "output": 2})),
        "llm tokens=14/2/4/-/- ADDED_CACHE",
    );
    check(
        "",
        "c",
        langfuse(json!({"input_tokens": 10, "cache_read_input_tokens": 4})),
        "llm tokens=14/-/4/-/- ADDED_CACHE",
    );
}

#[test]
fn hand_written_spans_get_a_kind() {
    check("", "ask", json!({"model": "m", "input_tokens": 3}), "llm model=m tokens=3/-/-/-/-");
    check("", "GET /cars", json!({"model": "T", "query": "red"}), "step task=red");
    check(
        "",
        "tools/call f",
        json!({"mcp.method.name": "tools/call", "error.type": "tool_error"}),
        "tool error=tool_error tool=f",
    );
    check("", "soon", json!({"logfire.span_type": "pending_span"}), "step START_NOTICE");
}

#[test]
fn a_tool_with_a_handoff_s_name_may_be_real() {
    let kind = |name, arguments: Value| {
        let values = json!({"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": arguments});
        let (span, _) = normalise("", span(1, "", values));
        (span.kind.as_str(), span.handoff.and_then(|handoff| handoff.to))
    };
    assert_eq!(kind("transfer_to_savings", json!({"amount": 5})), ("tool", None));
    assert_eq!(kind("transfer_to_billing", json!({})), ("handoff", Some("billing".into())));
    assert_eq!(kind("handoff_to_agent", json!({"agent_name": "b", "message": "go"})), ("handoff", Some("b".into())));
}

#[test]
fn every_provider_s_format_gives_the_same_conversation() {
    let (system, user) = (json!({"role": "system", "content": "s"}), json!({"role": "user", "content": "q"}));
    let arguments = json!({"a": 1});
    let requests = [
        json!({"messages": [system, user,
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": arguments.to_string()}}]},
            {"role": "tool", "tool_call_id": "1", "content": "r"}]}),
        json!({"instructions": "s", "input": [user,
            {"type": "function_call", "id": "fc", "call_id": "1", "name": "f", "arguments": arguments.to_string()},
            {"type": "function_call_output", "call_id": "1", "output": "r"}]}),
        json!({"system": [{"type": "text", "text": "s"}], "messages": [user,
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": arguments}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "r"}]}]}]}),
        json!({"system": [{"text": "s"}], "messages": [{"role": "user", "content": [{"text": "q"}]},
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "f", "input": arguments}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "r"}]}}]}]}),
        json!({"config": {"system_instruction": "s"}, "contents": [{"role": "user", "parts": [{"text": "q"}]},
            {"role": "model", "parts": [{"function_call": {"id": "1", "name": "f", "args": arguments}}]},
            {"role": "user", "parts": [{"function_response": {"id": "1", "response": "r"}}]}]}),
        json!({"messages": [[["system", "s"], {"lc": 1, "id": ["langchain", "HumanMessage"], "kwargs": {"content": "q"}},
            {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "1", "name": "f", "args": arguments}]}},
            {"type": "tool", "tool_call_id": "1", "content": "r"}]]}),
        json!([system, user,
            {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "1", "toolName": "f", "input": arguments}]},
            {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "1", "output": {"type": "text", "value": "r"}}]}]),
    ];
    let said = |role, part| json!({"role": role, "name": null, "parts": [part]});
    let expected = json!([
        said("system", json!({"type": "text", "content": "s"})),
        said("user", json!({"type": "text", "content": "q"})),
        said("assistant", json!({"type": "tool_call", "id": "1", "name": "f", "arguments": arguments.to_string()})),
        said("tool", json!({"type": "tool_result", "id": "1", "content": "r"})),
    ]);
    for request in requests {
        let (span, content) =
            normalise("", span(1, "", json!({"gen_ai.operation.name": "chat", "gen_ai.prompt": request.to_string()})));
        assert_eq!((json!(content.input_messages), span.task), (expected.clone(), None), "{request}");
    }
}

#[test]
fn images_become_uris() {
    for image in [
        json!({"type": "blob", "mime_type": "image/png", "content": "AA=="}),
        json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}),
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}),
        json!({"inlineData": {"mimeType": "image/png", "data": "AA=="}}),
    ] {
        let (_, content) =
            normalise("", span(1, "", json!({"gen_ai.input.messages": [{"role": "user", "parts": [image]}]})));
        assert_eq!(json!(content.input_messages[0].parts[0])["uri"], "data:image/png;base64,AA==");
    }
}

#[test]
fn hopscope_s_attributes_take_any_number_type() {
    let values = json!({
        "hopscope.handoff.to": "b", "hopscope.handoff.valid": "false", "hopscope.handoff.attempt": 2.0, "complexity": "hard",
        "hopscope.budget.usd": 2, "hopscope.budget.tokens": "1000", "hopscope.run.budget.hops": 4.0, "app.customer": 7,
    });
    let (span, _) = normalise("", span(1, "", values));
    let (handoff, extras) = (span.handoff.unwrap(), span.extras.unwrap());
    assert_eq!((span.kind.as_str(), handoff.valid, handoff.attempt), ("handoff", Some(false), Some(2)));
    assert_eq!(extras.budget, Budget { usd: Some(Money::from_usd(2.0)), tokens: Some(1000), hops: None });
    assert_eq!((extras.run_budget.hops, extras.complexity), (Some(4), Some("hard".into())));
    assert_eq!(span.labels, [("app.customer".into(), "7".into())]);
}

#[test]
fn payloads_are_checked_for_their_receiver() {
    let check = Box::new(|agent: &str, payload: &str| Some(format!("{agent} {payload}")));
    let decoder = Decoder::new(&RedactionSettings::default(), Some(check)).unwrap();
    let spans = vec![
        span(1, "", json!({"hopscope.handoff.to": "a", "hopscope.handoff.payload": "[1]"})),
        span(2, "invoke_agent b", json!({"input.value": r#"{"args": [], "kwargs": {"x": 1}}"#})),
        span(3, "invoke_agent c", json!({"input.value": "prose"})),
        span(4, "execute_tool transfer_to_d", json!({"input.value": "{}"})),
    ];
    let spans = Contents::of(&pack([decode(&decoder, &traces("", spans))])).spans;
    let errors: Vec<_> = spans.into_iter().map(|span| span.handoff?.schema_error).collect();
    assert_eq!(errors, [Some("a [1]".into()), Some(r#"b {"x": 1}"#.into()), None, None]);
}

#[test]
fn evaluation_results_become_scores() {
    let listed = json!({"trace.evaluations.0.evaluation.name": "tone", "trace.evaluations.0.evaluation.score": 1});
    let result =
        json!({"gen_ai.evaluation.name": "truth", "gen_ai.evaluation.score.value": "0.5", "gen_ai.response.id": "r"});
    let sent = otlp::Span { events: vec![event("gen_ai.evaluation.result", result)], ..span(1, "", listed) };
    let extras = normalise("", sent).0.extras.unwrap();
    let scores: Vec<_> = extras.scores.iter().map(|score| (score.name.as_str(), score.value, score.target)).collect();
    assert_eq!(scores, [("truth", Some(0.5), ScoreTarget::Span), ("tone", Some(1.0), ScoreTarget::Run)]);
    assert_eq!(extras.scored_response, Some(hopscope_model::stable_hash("r")));
}

fn send_logs(log_records: Vec<logs::LogRecord>) -> Vec<Part> {
    let scope_logs = vec![logs::ScopeLogs { log_records, ..Default::default() }];
    let request = logs::LogsData { resource_logs: vec![logs::ResourceLogs { scope_logs, ..Default::default() }] };
    let batch = decoder().decode(Signal::Logs, Encoding::Protobuf, request.encode_to_vec().into()).unwrap();
    assert_eq!(batch.rejections(), []);
    pack([batch])
}

#[test]
fn logged_messages_keep_their_order_and_resends_collapse() {
    let log = |name: &str, text: &str| logs::LogRecord {
        trace_id: vec![7; 16],
        span_id: 1_u64.to_be_bytes().into(),
        event_name: name.into(),
        body: Some(any(&json!({"content": text}))),
        ..Default::default()
    };
    let records = vec![
        log("gen_ai.user.message", "a"),
        log("gen_ai.assistant.message", "b"),
        log("", "noise"),
        log("gen_ai.user.message", "c"),
    ];
    let chat = pack([decode(decoder(), &traces("", vec![span(1, "", json!({"gen_ai.operation.name": "chat"}))]))]);
    let (_, content) = first(&[chat, send_logs(records.clone()), send_logs(records)].concat());
    assert_eq!(
        (outline(&content.input_messages).as_str(), content.events.len()),
        ("user(text) assistant(text) user(text)", 3)
    );
}

#[test]
fn claude_code_s_logs_alone_make_a_run_for_each_prompt() {
    let log = |name: &str, prompt: &str, mut values: Value| {
        (values["session.id"], values["prompt.id"]) = (json!("s"), json!(prompt));
        logs::LogRecord {
            event_name: format!("claude_code.{name}"),
            attributes: attributes(&values),
            ..Default::default()
        }
    };
    let request = json!({"model": "m", "input_tokens": "10", "output_tokens": "2", "cache_read_tokens": "4"});
    let parts = send_logs(vec![
        log("user_prompt", "1", json!({"prompt": "fix it"})),
        log("api_request", "1", request.clone()),
        log("tool_decision", "1", json!({})),
    ]);
    let spans = Contents::of(&parts).spans;
    assert_eq!(
        spans.iter().map(describe).collect::<Vec<_>>(),
        [
            r#"agent "claude_code.user_prompt" agent=claude-code thread=s task=fix it"#,
            r#"llm "claude_code.api_request" thread=s provider=anthropic model=m tokens=14/2/4/-/- ADDED_CACHE"#,
        ]
    );
    assert_eq!((parts.len(), spans[1].parent), (1, Some(spans[0].id)));
    assert_ne!(send_logs(vec![log("api_request", "2", request)])[0].trace_id, parts[0].trace_id);
}

#[test]
fn claude_code_s_subagents_are_tools_and_its_tools_have_stages() {
    check("", "claude_code.tool", json!({"tool_name": "Task", "subagent_type": "explore"}), "agent agent=explore");
    check("", "claude_code.tool", json!({"tool_name": "Read"}), "tool tool=Read");
    check("", "claude_code.tool.blocked_on_user", json!({"tool_name": "Read"}), "step HUMAN_PAUSE");
}

#[test]
fn a_placeholder_is_no_body() {
    for (kind, placeholder) in [("TOOL", "__REDACTED__"), ("AGENT", "[REDACTED]"), ("LLM", "<REDACTED>")] {
        let values = json!({"openinference.span.kind": kind, "input.value": placeholder, "output.value": placeholder});
        let (read, _) = normalise("", span(1, "s", values));
        assert_eq!((read.input, read.output, read.task), (None, None, None), "{kind}");
    }
}

#[test]
fn agents_are_found_in_decorated_names() {
    check("gcp.vertex.agent", "agent_run [planner]", json!({}), "agent agent=planner");
    for name in ["writer.task", "execute_task writer"] {
        let values = json!({"traceloop.association.properties.langgraph_node": "writer"});
        assert_eq!(describe(&normalise("", span(1, name, values)).0), r#"step "writer" GRAPH_NODE"#);
    }
}

#[test]
fn a_call_is_completed_from_what_else_was_sent() {
    check(
        "",
        "e",
        json!({"openinference.span.kind": "EMBEDDING", "llm.token_count.total": 9}),
        "embedding tokens=9/-/-/-/-",
    );
    check("", "c", json!({"mlflow.spanType": "LLM", "mlflow.spanInputs": r#"{"model": "m"}"#}), "llm model=m");
    let raw = |usage: Value| json!({"langfuse.observation.type": "generation", "langfuse.observation.usage_details": usage.to_string()});
    let gemini = json!({"promptTokenCount": 100, "toolUsePromptTokenCount": 50, "candidatesTokenCount": 1});
    check("", "c", raw(gemini), "llm tokens=150/1/-/-/-");
    check("", "c", raw(json!({"prompt_tokens": 9, "prompt_cache_hit_tokens": 6})), "llm tokens=9/-/6/-/-");
}

#[test]
fn a_step_may_say_that_it_waits_for_a_person() {
    for name in ["wait_for_approval", "Human review", "await-user-reply"] {
        check("", name, json!({}), "step HUMAN_PAUSE");
    }
    for name in ["wait_for_queue", "human_resources", "parse_user_input", "loan_approval"] {
        check("", name, json!({}), "step");
    }
}
