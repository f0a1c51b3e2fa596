//! Makes tool spans with the bare OpenTelemetry SDK or with ours: `overhead bare|sdk|brake BATCHES`.

use std::env;

use anyhow::{Context as _, Result};
use hopscope_sdk::{Budget, Config, agent, run, tool};
use opentelemetry::trace::{SpanBuilder, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde_json::json;

const BATCH: usize = 500;

fn main() -> Result<()> {
    let mode = env::args().nth(1).context("no mode")?;
    let batches = env::args().nth(2).context("no count")?.parse()?;
    if mode == "bare" { bare(batches) } else { ours(batches, mode == "brake") }
}

fn bare(batches: usize) -> Result<()> {
    #[allow(deprecated, reason = "the other provider needs cmake to build")]
    let _already_installed = rustls::crypto::ring::default_provider().install_default();
    let provider =
        SdkTracerProvider::builder().with_batch_exporter(SpanExporter::builder().with_http().build()?).build();
    let tracer = provider.tracer("bench");
    let _agent = Context::current_with_span(tracer.start("invoke_agent researcher")).attach();
    for _ in 0..batches {
        for page in 0..BATCH {
            let attributes = [
                KeyValue::new("gen_ai.operation.name", "execute_tool"),
                KeyValue::new("gen_ai.tool.name", "search"),
                KeyValue::new("gen_ai.tool.call.arguments", json!({"query": "heat pumps", "page": page}).to_string()),
            ];
            let span = SpanBuilder::from_name("execute_tool search").with_attributes(attributes).start(&tracer);
            let _current = Context::current_with_span(span).attach();
            Context::current().span().set_attribute(KeyValue::new("gen_ai.tool.call.result", "three results"));
        }
        provider.force_flush()?;
    }
    Ok(())
}

fn ours(batches: usize, brake: bool) -> Result<()> {
    let guard = Config { brake, ..Config::default() }.init()?;
    let search = |page| {
        tool("search").input(&json!({"query": "heat pumps", "page": page})).scope(|span| {
            span.output("three results");
            anyhow::Ok(())
        })
    };
    run("bench").budget(Budget { usd: Some(1.0), ..Budget::default() }).scope(|_| {
        agent("researcher").scope(|_| {
            for _ in 0..batches {
                (0..BATCH).try_for_each(search)?;
                guard.flush();
            }
            Ok(())
        })
    })
}
