//! Why a request to a model failed, and whether trying again can help.

use std::time::Duration;

use genai::webc;
use hopscope_model::Text;
use reqwest::header::HeaderMap;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// The model is unknown, or the server has no key for it.
    #[error("{0}")]
    Setup(String),
    /// May pass: a rate limit, a time-out, a server that is down.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Rejected(String),
    /// The prompt does not fit the model's context.
    #[error("{0}")]
    TooLong(String),
    #[error("the model's answer is malformed: {0}")]
    Malformed(String),
}

/// The error, and how long the provider asks us to wait. `key` is kept out of the message.
pub(super) fn classify(error: genai::Error, key: Option<&str>) -> (ModelError, Option<Duration>) {
    let quoted = |text: &str| Text::shortened(&key.map_or(text.into(), |key| text.replace(key, "[key]")), 300);
    let failure = match error {
        genai::Error::WebModelCall { webc_error, .. } => webc_error,
        genai::Error::ChatResponseGeneration { cause, .. } => {
            return (ModelError::Malformed(quoted(cause.lines().next().unwrap_or_default()).to_string()), None);
        }
        other => {
            return (ModelError::Rejected(format!("the request cannot be made: {}", quoted(&other.to_string()))), None);
        }
    };
    match failure {
        webc::Error::ResponseFailedStatus { status, body, headers } => {
            let json: Value = serde_json::from_str(&body).unwrap_or_default();
            let stated = ["/error/message", "/message", "/error"].iter().find_map(|path| json.pointer(path)?.as_str());
            let message =
                format!("the model's server answered {}: {}", status.as_u16(), quoted(stated.unwrap_or(&body)));
            let may_pass = match header(&headers, "x-should-retry") {
                Some(advice) => advice == "true",
                None => matches!(status.as_u16(), 408 | 409 | 429 | 500..) && !body.contains("insufficient_quota"),
            };
            let error = match status.as_u16() {
                _ if may_pass => ModelError::Unavailable(message),
                413 => ModelError::TooLong(message),
                400 if is_about_length(&body) => ModelError::TooLong(message),
                _ => ModelError::Rejected(message),
            };
            (error, retry_after(&headers))
        }
        webc::Error::Reqwest(error) => {
            let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
            let cause = cause.map(ToString::to_string).unwrap_or_default();
            (ModelError::Unavailable(format!("the model's server cannot be reached: {}", quoted(&cause))), None)
        }
        _ => (ModelError::Malformed("it is not JSON".into()), None),
    }
}

/// Providers share no code for this, only words.
fn is_about_length(body: &str) -> bool {
    let body = body.to_lowercase();
    ["context length", "context_length", "context size", "context window", "too long", "maximum number of tokens"]
        .iter()
        .any(|words| body.contains(words))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|millis| millis / 1000.0).or_else(|| number("retry-after"))?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
