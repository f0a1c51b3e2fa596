//! Runs the user's own program on a case. Only the command line does this, never the server.

use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use hopscope_eval::Case;
use hopscope_model::{Nanos, SpanRef};
use serde_json::json;

use crate::access::PROJECT_HEADER;
use crate::cli::Client;
use crate::eval::replay::{ProgramResult, ReplayRequest};

const LONGEST_OUTPUT: u64 = 1 << 20;
const POLL: Duration = Duration::from_millis(10);

pub fn run(
    client: &Client,
    command: &str,
    timeout: Nanos,
    case: &Case,
    request: &ReplayRequest,
) -> anyhow::Result<ProgramResult> {
    // Files, unlike pipes, cannot block on a program that reads nothing or leaves a child behind.
    let (mut input, mut output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let given = json!({
        "input": case.input, "agent": case.agent, "messages": case.messages, "tools": case.tools,
        "model": request.model.as_deref().or(case.model.as_deref()), "prompt": request.prompt,
    });
    input.write_all(format!("{given}\n").as_bytes())?;
    input.rewind()?;

    let root: SpanRef = client.fetch(client.post("/api/replays/start").json(request))?;
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut program = Command::new(shell);
    program
        .args([flag, command])
        .envs(environment(client, root))
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(Stdio::inherit());
    let mut child = program.spawn().with_context(|| format!("cannot start {shell}"))?;
    let began = Instant::now();
    let error = loop {
        if let Some(status) = child.try_wait()? {
            break (!status.success()).then(|| format!("the program failed ({status})"));
        }
        if began.elapsed() > timeout.to_std() {
            child.kill()?;
            child.wait()?;
            break Some(format!("the program did not end within {timeout}"));
        }
        std::thread::sleep(POLL);
    };
    let mut printed = Vec::new();
    output.rewind()?;
    output.take(LONGEST_OUTPUT).read_to_end(&mut printed)?;
    let printed = String::from_utf8_lossy(&printed).trim().to_owned();
    Ok(ProgramResult { root, output: Some(printed).filter(|printed| !printed.is_empty()), error })
}

/// Settings for one signal win over the general ones, so both are set.
fn environment(client: &Client, root: SpanRef) -> Vec<(String, String)> {
    let key = client.options.key.iter().map(|key| format!("authorization=Bearer%20{key}"));
    let headers: Vec<String> =
        key.chain(client.options.project.iter().map(|project| format!("{PROJECT_HEADER}={project}"))).collect();
    let mut variables = vec![("TRACEPARENT".into(), format!("00-{}-{}-01", root.trace_id, root.span_id))];
    for (signal, path) in [("", ""), ("TRACES_", "/v1/traces"), ("LOGS_", "/v1/logs")] {
        let settings = [
            ("ENDPOINT", format!("{}{path}", client.url())),
            ("PROTOCOL", "http/protobuf".into()),
            ("HEADERS", headers.join(",")),
        ];
        variables.extend(settings.map(|(name, value)| (format!("OTEL_EXPORTER_OTLP_{signal}{name}"), value)));
    }
    variables
}
