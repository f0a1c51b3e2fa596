//! The relay's first process: it starts the run, and hands the research to Python over HTTP.

#[path = "../model.rs"]
mod model;

use std::env;

use anyhow::{Context, Result, ensure};
use hopscope_sdk::{Budget, Config, agent, handoff, run};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<()> {
    let _flush_on_drop = Config { service: Some("planner-rust".into()), brake: true, ..Config::default() }.init()?;
    let question = env::args().nth(1).unwrap_or_else(|| "How well do heat pumps work in cold climates?".into());
    let researcher = env::var("RESEARCHER_URL").context("RESEARCHER_URL is not set; start this with examples/run")?;
    let client = model::http_client();

    let tokens = env::var("BREAK").is_ok_and(|fault| fault == "budget").then_some(4000);
    let budget = Budget { usd: Some(0.25), tokens, ..Budget::default() };
    let relay = run("relay").input(&question).budget(budget).thread(&format!("chat-{}", std::process::id()));
    let answer = relay.scope_async(async |span| {
        println!("run {}", span.trace_id());
        let planner = agent("planner").scope_async(async |_| {
            let goal = model::ask(&client, "You are the planner. Say in one line what to look up.", &question).await?;
            anyhow::Ok(handoff("researcher", &goal).send(&json!({"question": question}))?)
        });
        let response = client.post(researcher).body(planner.await?.to_json()).send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{text}");
        span.output(&text);
        Ok(text)
    });
    println!("{}", answer.await?);
    Ok(())
}
