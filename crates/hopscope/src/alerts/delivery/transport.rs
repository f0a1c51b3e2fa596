//! One attempt to hand a message to a sink.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hopscope_model::Nanos;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, StatusCode};
use ring::hmac;
use tokio::runtime::Handle;

use super::message::Message;
use crate::alerts::settings::{Sink, SinkKind};
use crate::app::App;
use crate::outbound;

const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Transport {
    pub sink: Sink,
    runtime: Handle,
    /// Made at first use, since loading the system's certificates would slow the start.
    client: Option<Client>,
    is_gone: bool,
}

pub struct Failure {
    pub reason: String,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// Not before the time that the sink asked for.
    Retry(Nanos),
    /// It will never take this message.
    Refused,
    /// It will never take any.
    Gone,
}

impl Transport {
    pub fn new(sink: Sink) -> Self {
        Self { sink, runtime: Handle::current(), client: None, is_gone: false }
    }

    pub fn least_pause(&self) -> Nanos {
        match self.sink.kind {
            SinkKind::Webhook => Nanos::millis(200),
            SinkKind::Slack => Nanos::seconds(1),
        }
    }

    /// `None` if the server began to stop first.
    pub fn send(&mut self, app: &App, id: &str, message: &Message<'_>) -> Option<Result<(), Failure>> {
        self.runtime.clone().block_on(async {
            tokio::select! {
                outcome = self.post(id, message) => Some(outcome),
                // A moment for the answer, so that a restart does not repeat a message that was taken.
                () = async {
                    app.until_stopping().await;
                    tokio::time::sleep(Duration::from_millis(500)).await;
                } => None,
            }
        })
    }

    async fn post(&mut self, id: &str, message: &Message<'_>) -> Result<(), Failure> {
        let answered = |status: StatusCode, verdict| Err(Failure { reason: format!("it answered {status}"), verdict });
        if self.is_gone {
            return answered(StatusCode::GONE, Verdict::Gone);
        }
        let request = self.client()?.post(self.sink.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = match self.sink.kind {
            SinkKind::Slack => request.body(message.for_slack()),
            SinkKind::Webhook => {
                let (body, time) = (message.for_webhook(), jiff::Timestamp::now().as_second());
                let signature = signature(&self.sink.keys, id, time, &body);
                request
                    .header("webhook-id", id)
                    .header("webhook-timestamp", time)
                    .header("webhook-signature", signature)
                    .body(body)
            }
        };
        let response = request.send().await?;
        match response.status() {
            status if status.is_success() => Ok(()),
            status @ StatusCode::GONE => {
                self.is_gone = true;
                answered(status, Verdict::Gone)
            }
            status
                if self.sink.kind == SinkKind::Slack
                    && status.is_client_error()
                    && ![408, 429].contains(&status.as_u16()) =>
            {
                answered(status, Verdict::Refused)
            }
            status => {
                let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                answered(status, Verdict::Retry(Nanos::seconds(seconds.unwrap_or_default())))
            }
        }
    }

    fn client(&mut self) -> reqwest::Result<Client> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let builder = outbound::client_for(&self.sink.url)
            .timeout(TIMEOUT)
            .user_agent(concat!("hopscope/", env!("CARGO_PKG_VERSION")));
        Ok(self.client.insert(builder.build()?).clone())
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let reason = anyhow::Error::new(error.without_url()).root_cause().to_string();
        Self { reason, verdict: Verdict::Retry(Nanos::ZERO) }
    }
}

/// The `webhook-signature` of Standard Webhooks.
fn signature(keys: &[hmac::Key], id: &str, time: i64, body: &str) -> String {
    let signed = format!("{id}.{time}.{body}");
    let each = keys.iter().map(|key| format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, signed.as_bytes()))));
    each.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_signs() {
        let key = hmac::Key::new(hmac::HMAC_SHA256, b"0123456789abcdef01234567");
        let expected = "v1,WUgAXU8H0NQ1/7M+TtMwKma2b74a3/TCgekiM3YUdN8=";
        assert_eq!(
            signature(&[key.clone(), key], "msg_1", 1_700_000_000, r#"{"a":1}"#),
            format!("{expected} {expected}")
        );
    }
}
