//! The SDK against a collector on loopback, and the vectors that it shares with the other languages.

mod collector;

use std::collections::HashMap;
use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;
use std::{fs, panic, thread};

use collector::{attributes, error, only, spans};
use hopscope_sdk::opentelemetry::trace::{Span as _, Tracer, TracerProvider};
use hopscope_sdk::opentelemetry::{KeyValue, TraceId, global};
use hopscope_sdk::{Budget, Config, Error, Handoff, LogWriter, Schema, Usage, agent, handoff, llm, run, step, tool};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Error>;

/// Does `work` in a run with a budget of $0.50, and returns the run's id.
fn traced(work: impl FnOnce() -> Outcome) -> TraceId {
    collector::start();
    let budget = Budget { usd: Some(0.5), ..Budget::default() };
    run("research").budget(budget).scope(|span| work().map(|()| span.trace_id())).unwrap()
}

fn vectors(group: &str) -> Vec<Value> {
    let all: Value = serde_json::from_slice(&fs::read("../../sdk/vectors.json").unwrap()).unwrap();
    all[group].as_array().unwrap().clone()
}

#[test]
fn scopes_nest_and_repeat_the_agent_and_budgets() {
    let trace = traced(|| {
        agent("planner").budget(Budget { tokens: Some(900), ..Budget::default() }).thread("t1").scope(|_| {
            llm("gpt-4.1").input(&json!([{"role": "user", "content": "Hi"}])).scope(|call| {
                call.usage(Usage { input_tokens: Some(10), output_tokens: Some(0), ..Usage::default() });
                call.score("overall", 4.0, Some("clear"));
                Ok(())
            })
        })
    });
    let [run, agent, chat] =
        ["invoke_workflow research", "invoke_agent planner", "chat gpt-4.1"].map(|n| only(trace, n));
    assert_eq!((&chat.parent_span_id, &agent.parent_span_id), (&agent.span_id, &run.span_id));
    assert_eq!(attributes(&run)["hopscope.budget.usd"], 0.5);
    assert_eq!(attributes(&agent)["hopscope.budget.tokens"], 900);
    assert_eq!(chat.events[0].name, "gen_ai.evaluation.result");
    let messages = json!([{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}]);
    let expected = json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4.1", "gen_ai.input.messages": messages.to_string(),
        "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 0,
        "gen_ai.agent.name": "planner", "gen_ai.conversation.id": "t1",
        "hopscope.run.budget.usd": 0.5, "hopscope.agent.budget.tokens": 900,
    });
    assert_eq!(attributes(&chat), expected);
}

#[test]
fn other_instrumentors_inherit_and_keep_what_they_set() {
    let trace = traced(|| {
        agent("ours").budget(Budget { hops: Some(3), ..Budget::default() }).scope(|_| {
            global::tracer("other").start("plain").end();
            global::tracer("other").start("inner").set_attribute(KeyValue::new("gen_ai.agent.name", "theirs"));
            Ok(())
        })
    });
    let inherited =
        json!({"gen_ai.agent.name": "ours", "hopscope.run.budget.usd": 0.5, "hopscope.agent.budget.hops": 3});
    assert_eq!(attributes(&only(trace, "plain")), inherited);
    assert_eq!(
        attributes(&only(trace, "inner")),
        json!({"gen_ai.agent.name": "theirs", "hopscope.run.budget.usd": 0.5})
    );
}

#[test]
fn errors_and_panics_fail_their_span() {
    let trace = traced(|| {
        let failed = tool("fetch").scope(|_| Err::<(), _>(anyhow::anyhow!("503").context("cannot fetch")));
        let panicked = panic::catch_unwind(|| step("broken").scope(|_| -> Outcome { panic!("expected") }));
        assert!(failed.is_err() && panicked.is_err());
        Ok(())
    });
    assert_eq!(error(&only(trace, "execute_tool fetch")), Some("cannot fetch: 503"));
    assert_eq!(error(&only(trace, "broken")), Some("panicked"));
    assert_eq!(error(&only(trace, "invoke_workflow research")), None);
}

#[test]
fn tasks_and_threads_keep_their_parent() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let trace = traced(|| {
        let task = runtime.spawn(agent("a").scope_async(|_| async {
            tokio::task::yield_now().await;
            step("in task").scope(|_| Outcome::Ok(()))
        }));
        runtime.block_on(task).unwrap()?;
        thread::spawn(hopscope_sdk::bind(|| step("in thread").scope(|_| Ok(())))).join().unwrap()
    });
    assert_eq!(only(trace, "in task").parent_span_id, only(trace, "invoke_agent a").span_id);
    assert_eq!(only(trace, "in thread").parent_span_id, only(trace, "invoke_workflow research").span_id);
}

#[test]
fn envelope_vectors() {
    for vector in vectors("envelopes") {
        let envelope = Handoff::from_json(vector["json"].as_str().unwrap()).unwrap();
        assert_eq!(envelope.to_json(), vector["canonical"], "{}", vector["name"]);
    }
}

#[test]
fn refused_envelopes_are_recorded() {
    for vector in vectors("refused") {
        let trace = traced(|| {
            let kind = match Handoff::from_json(vector["json"].as_str().unwrap()) {
                Err(Error::MissingContext(_)) => "missing_context",
                Err(Error::MalformedEnvelope(_)) => "malformed",
                _ => "neither",
            };
            assert_eq!(kind, vector["error"], "{}", vector["name"]);
            Ok(())
        });
        let [span] = [spans(trace, "handoff writer"), spans(trace, "handoff unknown")].concat().try_into().unwrap();
        assert!(attributes(&span)["hopscope.handoff.valid"] == false && error(&span).is_some());
    }
}

#[test]
fn carrier_vectors() {
    collector::start();
    let trace = TraceId::from_hex("0af7651916cd43dd8448eb211c80319c").unwrap();
    for vector in vectors("carriers") {
        let _sent =
            hopscope_sdk::resume(serde_json::from_value::<HashMap<String, String>>(vector["carrier"].clone()).unwrap())
                .attach();
        let _sent_again = hopscope_sdk::resume(hopscope_sdk::environ()).attach();
        let name = vector["name"].as_str().unwrap();
        global::tracer("other").start(name.to_owned()).end();
        assert_eq!(attributes(&only(trace, name)), vector["attributes"]);
        assert_eq!(handoff("x", "g").send(&()).unwrap().hops() - 1, vector["hops"]);
    }
}

#[test]
fn the_receiver_continues_under_the_handoff() {
    let mut message = String::new();
    let trace =
        traced(|| agent("planner").scope(|_| handoff("writer", "Write").send("a").map(|h| message = h.to_json())));
    let envelope = Handoff::from_json(&message).unwrap();
    let onward = agent("writer").handoff(&envelope).scope(|_| handoff("editor", "Edit").send(&())).unwrap();
    assert_eq!((onward.hops(), onward.budget().usd, onward.sender()), (2, Some(0.5), Some("writer")));

    let (sent, writer) = (only(trace, "handoff writer"), only(trace, "invoke_agent writer"));
    assert_eq!(writer.parent_span_id, sent.span_id);
    assert_eq!(attributes(&writer)["hopscope.handoff.from"], "planner");
    let expected = json!({
        "hopscope.handoff.from": "planner", "hopscope.handoff.to": "writer", "hopscope.handoff.goal": "Write",
        "hopscope.handoff.payload": "\"a\"", "hopscope.handoff.valid": true, "hopscope.handoff.attempt": 1,
        "gen_ai.agent.name": "planner", "hopscope.run.budget.usd": 0.5,
    });
    assert_eq!(attributes(&sent), expected);
}

#[test]
fn a_repair_links_to_the_failed_attempt() {
    for schema in [
        Schema::of::<Vec<u8>>(),
        #[cfg(feature = "json-schema")]
        Schema::json(&json!({"type": "array"})).unwrap(),
    ] {
        let trace = traced(|| {
            assert!(matches!(handoff("writer", "g").schema(&schema).send(&1), Err(Error::InvalidPayload(_))));
            let attempt = |goal| handoff("writer", goal).schema(&schema).send(&[1]).unwrap().attempt();
            assert_eq!(["other work", "g", "g"].map(attempt), [1, 2, 1]);
            Ok(())
        });
        let [failed, _, repaired, fresh] = spans(trace, "handoff writer").try_into().unwrap();
        assert!(error(&failed).unwrap().starts_with("the payload for writer fails its schema: "));
        assert_eq!((&repaired.links[0].span_id, fresh.links.len()), (&failed.span_id, 0));
    }
}

#[test]
fn the_receiver_can_refuse_a_payload() {
    let trace = traced(|| {
        let first = handoff("writer", "g").send("text")?;
        assert!(matches!(first.payload_as::<u8>(), Err(Error::InvalidPayload(_))));
        assert_eq!(handoff("writer", "g").retry_of(&first).send(&1)?.attempt(), 2);
        Ok(())
    });
    let [sent, refused, retry] = spans(trace, "handoff writer").try_into().unwrap();
    assert_eq!([&refused.parent_span_id, &retry.links[0].span_id], [&sent.span_id; 2]);
    assert_eq!(attributes(&refused)["hopscope.handoff.valid"], false);
}

#[test]
fn a_handoff_needs_a_run() {
    assert!(matches!(handoff("writer", "g").send(&()), Err(Error::MissingContext(_))));
}

#[test]
fn logs_and_model_requests_carry_the_trace_id() {
    let mut text = Vec::new();
    let mut log = LogWriter::new(&mut text);
    let trace = traced(|| {
        writeln!(log, "one {}\ntwo", hopscope_sdk::trace_metadata()["trace_id"]).unwrap();
        assert_eq!(hopscope_sdk::trace_headers().into_keys().collect::<Vec<_>>(), ["traceparent"]);
        Ok(())
    });
    writeln!(log, "out").unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), format!("trace_id={trace} one {trace}\ntrace_id={trace} two\nout\n"));
}

#[test]
fn the_brake_stops_only_the_run_that_loops() {
    traced(|| {
        let stuck = |_| tool("stuck").scope(|_| Outcome::Ok(())).inspect(|()| thread::sleep(Duration::from_millis(10)));
        let stopped = (0..2000).try_for_each(stuck).unwrap_err();
        assert_eq!(stopped.to_string(), "the brake stopped this run: it repeats itself");
        assert_eq!(handoff("writer", "g").send(&()), Err(stopped));
        Ok(())
    });
    traced(hopscope_sdk::check_brake);
}

#[tokio::test]
async fn shutdown_gives_up_on_a_silent_server() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let config =
        Config { url: Some(format!("http://{}", silent.local_addr().unwrap())), brake: true, ..Config::default() };
    let provider =
        opentelemetry_sdk::trace::SdkTracerProvider::builder().with_span_processor(config.processor().unwrap()).build();
    provider.tracer("test").start("work").end();
    assert!(provider.shutdown().unwrap_err().to_string().contains("2s"));
}

#[test]
fn a_bad_url_is_named() {
    let error = Config { url: Some("localhost:1".into()), ..Config::default() }.processor().unwrap_err();
    assert!(error.to_string().ends_with("not \"localhost:1\""));
}
