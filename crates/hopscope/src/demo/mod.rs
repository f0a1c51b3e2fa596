//! `hopscope demo`: a server on a throwaway folder, sent example runs through its own OTLP port.

mod history;
mod recordings;
mod stories;
mod trace;

use anyhow::Context;
use hopscope_model::Run;
use opentelemetry_proto::tonic::common::v1::KeyValue;

use crate::cli::{BOLD, Client, ClientOptions, ListenOptions, counted, launch, outln, print_run};
use crate::config::Config;
use crate::server::Server;
use crate::{alerts, clock};

#[derive(clap::Args)]
pub struct DemoOptions {
    #[command(flatten)]
    listen: ListenOptions,
}

/// One OTLP request in protobuf.
struct Request {
    path: &'static str,
    body: Vec<u8>,
}

pub fn run(options: DemoOptions) -> anyhow::Result<()> {
    let folder = tempfile::Builder::new().prefix("hopscope-demo-").tempdir().context("cannot make a data folder")?;
    // A hopscope.toml that happens to be here may name real sinks, so only one that is asked for is read.
    let mut config = match &options.listen.config {
        Some(file) => Config::load(Some(file))?,
        None => Config { alerts: alerts::demo_settings(), ..Config::default() },
    };
    config.server.data = folder.path().into();
    config.server.store = None;
    launch(config, options.listen, fill)
}

fn fill(server: &Server) -> anyhow::Result<()> {
    let url = server.url.replace("//0.0.0.0:", "//127.0.0.1:").parse()?;
    let client = Client::new(ClientOptions { url, key: server.first_key.clone(), project: None, json: false })?;
    let now = clock::now();
    let history = history::generate(now);
    let recordings = recordings::load(now)?;
    for request in history.requests.into_iter().chain(recordings.requests) {
        client.send(client.post(request.path).header("content-type", "application/x-protobuf").body(request.body))?;
    }
    let (recorded, generated) = (counted(recordings.count, "recording"), counted(history.runs, "generated run"));
    outln!("Sent it demo data: {recorded} of real frameworks, and {generated}. This is the latest:\n");
    print_run(&client.fetch::<Run>(client.get(&format!("/api/runs/{}", history.latest)))?, false);
    outln!("\nOpen {BOLD}{}/runs/{}{BOLD:#}, or try in another terminal:", client.url(), history.latest);
    outln!(
        "  hopscope runs finding:loop\n  hopscope cost --by agent --since 7d\nCtrl-C stops the server and deletes its data."
    );
    Ok(())
}

/// Marks a resource as demo data, which `attr.demo:true` finds.
fn label() -> KeyValue {
    trace::attribute("demo", true.into())
}
