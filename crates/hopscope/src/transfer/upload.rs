//! Posts what was read from files. An error here stops the import; what only one file is to blame for is a problem.

use std::time::{Duration, Instant};

use anyhow::bail;
use bytes::Bytes;
use hopscope_ingest::Encoding;
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use prost::Message;
use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::annotations::{self, RunAnnotations};
use super::request::Request;
use crate::cli::{Client, counted};
use crate::server::ORIGIN_HEADER;

const JSON: &str = "application/json";
const PROTOBUF: &str = "application/x-protobuf";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Outcome {
    pub accepted: u64,
    pub problems: Vec<String>,
}

/// Fails at once if the server is not there or will take nothing from this key.
pub fn check_server(client: &Client) -> anyhow::Result<()> {
    client.send(client.post("/v1/traces").header(CONTENT_TYPE, JSON).body("{}")).map(drop)
}

pub fn send_request(client: &Client, request: Request) -> anyhow::Result<Outcome> {
    let (mut outcome, mut unsent) = (Outcome::default(), vec![request]);
    while let Some(request) = unsent.pop() {
        let content_type = if request.encoding == Encoding::Json { JSON } else { PROTOBUF };
        let answer = post(client, &format!("/v1/{}", request.signal_name()), content_type, request.encode().into())?;
        match answer.status {
            StatusCode::OK => {
                outcome.accepted += request.count().saturating_sub(answer.rejected);
                let rejected = format!("the server rejected {}: {}", counted(answer.rejected, "item"), answer.message);
                outcome.problems.extend((answer.rejected > 0).then_some(rejected));
            }
            // The server's limit is lower than most, or one span is to blame and the others can be saved.
            StatusCode::PAYLOAD_TOO_LARGE | StatusCode::BAD_REQUEST if request.count() > 1 => {
                unsent.extend(request.halves())
            }
            StatusCode::PAYLOAD_TOO_LARGE => {
                outcome.problems.push("one span or log record is over the server's limits.request_mb".into())
            }
            StatusCode::BAD_REQUEST => outcome.problems.push(format!("the server rejected 1 item: {}", answer.message)),
            status => bail!("{} answered {status}: {}", client.url(), answer.message),
        }
    }
    Ok(outcome)
}

pub fn send_annotations(client: &Client, runs: &[RunAnnotations]) -> anyhow::Result<Outcome> {
    let answer = post(client, annotations::PATH, JSON, serde_json::to_vec(runs)?.into())?;
    Ok(if answer.status.is_success() {
        Outcome { accepted: runs.iter().map(RunAnnotations::count).sum(), problems: Vec::new() }
    } else {
        Outcome { accepted: 0, problems: vec![format!("its annotations were refused: {}", answer.message)] }
    })
}

struct Answer {
    status: StatusCode,
    rejected: u64,
    message: String,
}

/// Tries again for as long as the server is busy or away. Sending twice does no harm.
fn post(client: &Client, path: &str, content_type: &str, body: Bytes) -> anyhow::Result<Answer> {
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        let request = client.post(path).header(CONTENT_TYPE, content_type).header(ORIGIN_HEADER, "import");
        let answer = client.exchange(request.timeout(2 * LONGEST_OUTAGE).body(body.clone())).and_then(read_answer);
        match answer {
            Ok(answer) if !matches!(answer.status.as_u16(), 429 | 502..=504) => return Ok(answer),
            _ if began.elapsed() < LONGEST_OUTAGE => std::thread::sleep(pause),
            Ok(answer) => bail!("{} keeps answering {}: {}", client.url(), answer.status, answer.message),
            Err(error) => return Err(error),
        }
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

fn read_answer(response: reqwest::blocking::Response) -> anyhow::Result<Answer> {
    let (status, body) = (response.status(), response.bytes()?);
    let (rejected, message) = match serde_json::from_slice::<Value>(&body) {
        Ok(json) => {
            let partial = &json["partialSuccess"];
            let rejected = partial["rejectedSpans"].as_str().or(partial["rejectedLogRecords"].as_str());
            let message = partial["errorMessage"].as_str().or(json["error"].as_str());
            (rejected.and_then(|count| count.parse().ok()).unwrap_or_default(), message.unwrap_or_default().into())
        }
        Err(_) if status.is_success() => {
            let partial = ExportTraceServiceResponse::decode(body)?.partial_success.unwrap_or_default();
            (partial.rejected_spans.unsigned_abs(), partial.error_message)
        }
        // A `google.rpc.Status` has its message in the same field.
        Err(_) => (0, ExportTracePartialSuccess::decode(body).unwrap_or_default().error_message),
    };
    Ok(Answer { status, rejected, message })
}
