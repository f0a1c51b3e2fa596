//! A research pipeline: decomposition, four researchers in parallel, deduplication, critique and synthesis.

#[path = "../model.rs"]
mod model;

use std::collections::BTreeSet;
use std::env;

use anyhow::Result;
use hopscope_sdk::{Budget, Config, Handoff, Span, agent, handoff, run, step, tool};
use reqwest::Client;
use tokio::task::JoinSet;

const RESEARCHERS: usize = 4;
const SEARCHES: usize = 2;
const NOTES: &str = include_str!("../notes.txt");

#[tokio::main]
async fn main() -> Result<()> {
    let _flush_on_drop = Config { service: Some("research".into()), brake: true, ..Config::default() }.init()?;
    let question = env::args().nth(1).unwrap_or_else(|| "How well do heat pumps work in cold climates?".into());
    let client = model::http_client();

    let budget = Budget { usd: Some(0.25), ..Budget::default() };
    let pipeline = run("research_pipeline").input(&question).budget(budget).attribute("complexity", "complex");
    println!("{}", pipeline.scope_async(|span| answer(&client, &question, span)).await?);
    Ok(())
}

async fn answer(client: &Client, question: &str, run: Span) -> Result<String> {
    println!("run {}", run.trace_id());
    let tasks = agent("decomposition").scope_async(|span| decompose(client, question, span)).await?;

    let mut researchers = JoinSet::new();
    for task in tasks {
        let (client, researcher) = (client.clone(), agent(task.to()).handoff(&task).input(task.goal()));
        researchers.spawn(researcher.scope_async(|span| research(client, task, span)));
    }
    let findings = researchers.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;

    let facts = step("deduplication").input(&findings).scope(|span| {
        let distinct: BTreeSet<_> = findings.iter().flat_map(|finding| finding.lines()).collect();
        span.output(&distinct);
        anyhow::Ok(Vec::from_iter(distinct).join("\n"))
    })?;

    let brief = format!("Question: {question}\nFindings:\n{facts}");
    let gaps = consult(client, "critique", "You are the critic. Say briefly what the findings miss.", &brief).await?;
    let brief = format!("{brief}\nCritique: {gaps}");
    let answer =
        consult(client, "synthesis", "You are the writer. Answer the question from the findings.", &brief).await?;
    run.output(&answer);
    Ok(answer)
}

async fn decompose(client: &Client, question: &str, span: Span) -> Result<Vec<Handoff>> {
    let instructions =
        format!("You are the decomposer. Split the question into {RESEARCHERS} smaller ones, one a line.");
    let plan = model::ask(client, &instructions, question).await?;
    let parts: Vec<_> = plan.lines().filter(|line| !line.trim().is_empty()).take(RESEARCHERS).collect();
    span.decide(format!("the question has {} parts, so each gets a researcher", parts.len()));
    parts.iter().zip(1..).map(|(part, n)| Ok(handoff(&format!("researcher_{n}"), part).send(question)?)).collect()
}

async fn research(client: Client, task: Handoff, span: Span) -> Result<String> {
    let mut keywords: Vec<_> = task.goal().split(|c: char| !c.is_alphanumeric()).collect();
    keywords.sort_by_key(|word| usize::MAX - word.len());
    let mut results = Vec::new();
    for keyword in keywords.into_iter().take(SEARCHES) {
        results.extend(search(keyword)?);
    }
    let prompt = format!("Question: {}\nSearch results:\n{}", task.goal(), results.join("\n"));
    let finding = model::ask(&client, "You are the summariser. List the relevant facts, one a line.", &prompt).await?;
    span.output(&finding);
    Ok(finding)
}

fn search(keyword: &str) -> Result<Vec<&'static str>> {
    tool("search").input(keyword).scope(|span| {
        let hits: Vec<_> = NOTES.lines().filter(|note| note.to_lowercase().contains(&keyword.to_lowercase())).collect();
        span.output(&hits);
        Ok(hits)
    })
}

async fn consult(client: &Client, name: &str, instructions: &str, brief: &str) -> Result<String> {
    let work = async |span: Span| model::ask(client, instructions, brief).await.inspect(|reply| span.output(reply));
    agent(name).input(brief).scope_async(work).await
}
