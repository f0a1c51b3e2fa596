//! `[[alerts.sinks]]`. A sink's address and keys are secrets, so nothing here is `Debug` or quoted in an error.

use base64::prelude::{BASE64_STANDARD, Engine};
use hopscope_model::Nanos;
use reqwest::Url;
use ring::hmac;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{Length, checked_table, checked_value};

#[derive(Clone)]
pub struct Sink {
    pub name: String,
    pub kind: SinkKind,
    pub url: Url,
    /// Several during a rotation.
    pub keys: Vec<hmac::Key>,
    /// Whether it gets findings that no rule sends to it.
    pub findings: bool,
    /// How many alike alerts are sent at once before they count as a storm.
    pub burst: u64,
    /// The quiet that ends a storm, and the longest that a storm's alerts are held.
    pub calm_after: Nanos,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SinkKind {
    #[default]
    Webhook,
    Slack,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SinkText {
    name: String,
    #[serde(default)]
    kind: SinkKind,
    url: Option<Address>,
    url_env: Option<AddressVariable>,
    secret: Option<Keys>,
    secret_env: Option<KeysVariable>,
    findings: Option<bool>,
    burst: Option<u64>,
    calm_after: Option<Length>,
}

impl<'de> Deserialize<'de> for Sink {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, |text: SinkText| {
            let SinkText { name, kind, .. } = text;
            let url = match (text.url, text.url_env) {
                (Some(Address(url)), None) | (None, Some(AddressVariable(url))) => url,
                _ => return Err(format!("sink {name:?} needs one of url and url_env")),
            };
            let keys = match (kind, text.secret, text.secret_env) {
                (SinkKind::Webhook, Some(Keys(keys)), None) | (SinkKind::Webhook, None, Some(KeysVariable(keys))) => {
                    keys
                }
                (SinkKind::Webhook, ..) => {
                    let example = "echo whsec_$(openssl rand -base64 32)";
                    return Err(format!(
                        "sink {name:?} needs secret or secret_env, not both; make one with `{example}`"
                    ));
                }
                (SinkKind::Slack, None, None) => Vec::new(),
                (SinkKind::Slack, ..) => return Err(format!("sink {name:?} takes no secret: Slack's is in the url")),
            };
            let calm_after = text.calm_after.map_or(Nanos::seconds(300), |length| length.0);
            let (findings, burst) = (text.findings.unwrap_or(true), text.burst.unwrap_or(10));
            Ok(Self { name, kind, url, keys, findings, burst, calm_after })
        })
    }
}

checked_value!(Address(Url), |text: String| address(&text));
checked_value!(AddressVariable(Url), |name: String| address(&variable(&name)?));
checked_value!(Keys(Vec<hmac::Key>), |text: String| keys(&text));
checked_value!(KeysVariable(Vec<hmac::Key>), |name: String| keys(&variable(&name)?));

fn variable(name: &str) -> Result<String, String> {
    // The secret itself, pasted here by mistake, must not be repeated in the error.
    if name.starts_with("whsec_") || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err("this must be the name of an environment variable".into());
    }
    std::env::var(name).map_err(|_| format!("environment variable {name} is not set"))
}

fn address(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "a sink's url must be an address that starts with http:// or https://".into())
}

fn keys(text: &str) -> Result<Vec<hmac::Key>, String> {
    let key = |secret: &str| {
        let bytes = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
        (24..=64).contains(&bytes.len()).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
    };
    let keys = text.split_whitespace().map(key).collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty());
    keys.ok_or_else(|| "a secret must be whsec_ and the base64 of 24 to 64 bytes".into())
}
