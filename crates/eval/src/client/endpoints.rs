//! From a model's name to where it is served. Only the config and the server's variables have a say in that.

use std::num::NonZeroU32;

use genai::adapter::AdapterKind;
use reqwest::Url;
use serde::Deserialize;

use super::ModelError;

pub(super) type Variables = dyn Fn(&str) -> Option<String> + Send + Sync;

/// One table under `[eval.models]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ModelSettings {
    pub(super) provider: Provider,
    /// The provider's name for the model, if it is not the table's.
    pub(super) model: Option<String>,
    url: Option<BaseUrl>,
    /// The variable that holds the key.
    key_env: Option<String>,
    pub(super) context_tokens: Option<NonZeroU32>,
    pub(super) max_output_tokens: Option<NonZeroU32>,
    /// False for a server that refuses a response schema.
    pub(super) structured_output: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Provider {
    #[default]
    Openai,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Bedrock,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct BaseUrl(Url);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("a model's url must start with http:// or https://")
    }
}

pub(super) struct Conventions {
    pub adapter: AdapterKind,
    /// In OpenTelemetry's spelling.
    pub name: &'static str,
    url_variable: &'static str,
    key_variables: &'static [&'static str],
    /// What the provider's own SDK adds to a base URL.
    version: &'static str,
}

impl Provider {
    fn named(name: &str) -> Option<Self> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name)).ok()
    }

    fn guess(model: &str) -> Self {
        const ON_BEDROCK: [&str; 6] = ["anthropic", "amazon", "meta", "mistral", "cohere", "deepseek"];
        let publishers = model.rsplit_once('.').map_or("", |(before, _)| before);
        match model {
            _ if model.starts_with("claude") => Self::Anthropic,
            _ if model.starts_with("gemini") => Self::Gemini,
            _ if publishers.split('.').any(|part| ON_BEDROCK.contains(&part)) => Self::Bedrock,
            _ => Self::Openai,
        }
    }

    pub fn conventions(self) -> Conventions {
        let (adapter, name, url_variable, key_variables, version): (_, _, _, &[_], _) = match self {
            Self::Openai => (AdapterKind::OpenAI, "openai", "OPENAI_BASE_URL", &["OPENAI_API_KEY"], ""),
            Self::OpenaiResponses => (AdapterKind::OpenAIResp, "openai", "OPENAI_BASE_URL", &["OPENAI_API_KEY"], ""),
            Self::Anthropic => {
                (AdapterKind::Anthropic, "anthropic", "ANTHROPIC_BASE_URL", &["ANTHROPIC_API_KEY"], "/v1")
            }
            Self::Gemini => (
                AdapterKind::Gemini,
                "gcp.gemini",
                "GOOGLE_GEMINI_BASE_URL",
                &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
                "/v1beta",
            ),
            Self::Bedrock => (
                AdapterKind::BedrockApi,
                "aws.bedrock",
                "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
                &["AWS_BEARER_TOKEN_BEDROCK"],
                "",
            ),
        };
        Conventions { adapter, name, url_variable, key_variables, version }
    }

    fn own_url(self, variables: &Variables) -> String {
        match self {
            Self::Openai | Self::OpenaiResponses => "https://api.openai.com/v1".into(),
            Self::Anthropic => "https://api.anthropic.com".into(),
            Self::Gemini => "https://generativelanguage.googleapis.com".into(),
            Self::Bedrock => {
                let region = variables("AWS_REGION").or_else(|| variables("AWS_DEFAULT_REGION"));
                format!("https://bedrock-runtime.{}.amazonaws.com", region.as_deref().unwrap_or("us-east-1"))
            }
        }
    }

    fn is_set_up(self, variables: &Variables) -> bool {
        let Conventions { url_variable, key_variables, .. } = self.conventions();
        key_variables.iter().chain([&url_variable]).any(|name| variables(name).is_some())
    }
}

impl ModelSettings {
    /// For a model that the config does not name: `provider:model`, or a name that gives its provider away.
    pub(super) fn implied(name: &str, variables: &Variables) -> Result<Self, ModelError> {
        // Some providers put the name in the request's path.
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/@+".contains(&byte));
        if !is_plain || !(1..=200).contains(&name.len()) || name.contains("..") || name.contains("://") {
            return Err(ModelError::Setup(format!(
                "{:?} is not a model's name",
                hopscope_model::Text::shortened(name, 60)
            )));
        }
        let prefixed = |separator| {
            let (provider, model) = name.split_once(separator)?;
            Some((Provider::named(provider)?, model.trim_start_matches(':')))
        };
        let (provider, model) = prefixed(':').unwrap_or_else(|| {
            let (provider, model) = prefixed('/').unwrap_or((Provider::guess(name), name));
            // A compatible server or a gateway may serve anyone's models, under names with a slash in them.
            let has_gateway = variables(Provider::Openai.conventions().url_variable).is_some();
            let is_direct = provider != Provider::Openai && provider.is_set_up(variables);
            if has_gateway && !is_direct { (Provider::Openai, name) } else { (provider, model) }
        });
        Ok(Self { provider, model: Some(model.into()), ..Self::default() })
    }

    /// The base URL, ending in a slash, and the key.
    pub(super) fn endpoint(&self, name: &str, variables: &Variables) -> Result<(Url, Option<String>), ModelError> {
        let Conventions { url_variable, key_variables, version, .. } = self.provider.conventions();
        let missing = |what: &str| ModelError::Setup(format!("model {name} needs {what} in the server's environment"));
        let key = match &self.key_env {
            Some(variable) => Some(variables(variable).ok_or_else(|| missing(variable))?),
            // A provider's key is not for whatever other server the config names.
            None if self.url.is_some() => None,
            None => key_variables.iter().find_map(|variable| variables(variable)),
        };
        let parse =
            |url: String| BaseUrl::try_from(url).map_err(|_| missing(&format!("an http(s) URL in {url_variable}")));
        let BaseUrl(mut url) = match (&self.url, variables(url_variable)) {
            (Some(url), _) => url.clone(),
            (None, Some(url)) => parse(url)?,
            (None, None) if key.is_some() => parse(self.provider.own_url(variables))?,
            (None, None) => {
                return Err(missing(&format!("a table in [eval.models], or {} or {url_variable}", key_variables[0])));
            }
        };
        let path = url.path().trim_end_matches('/');
        let path = format!("{}{version}/", path.strip_suffix(version).unwrap_or(path));
        url.set_path(&path);
        Ok((url, key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(name: &str, set: &'static [(&str, &str)]) -> String {
        let variables = |wanted: &str| set.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string());
        let found = ModelSettings::implied(name, &variables)
            .and_then(|settings| Ok(format!("{} {}", settings.endpoint(name, &variables)?.0, settings.model.unwrap())));
        found.unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn a_name_finds_its_provider() {
        const KEYS: &[(&str, &str)] = &[
            ("OPENAI_API_KEY", "a"),
            ("ANTHROPIC_API_KEY", "b"),
            ("GOOGLE_API_KEY", "c"),
            ("AWS_BEARER_TOKEN_BEDROCK", "d"),
        ];
        assert_eq!(resolved("openai/gpt-4.1", KEYS), "https://api.openai.com/v1/ gpt-4.1");
        assert_eq!(resolved("claude-haiku-4-5", KEYS), "https://api.anthropic.com/v1/ claude-haiku-4-5");
        assert_eq!(resolved("gemini:gemma-3", KEYS), "https://generativelanguage.googleapis.com/v1beta/ gemma-3");
        assert_eq!(
            resolved("us.amazon.nova-pro-v1:0", KEYS),
            "https://bedrock-runtime.us-east-1.amazonaws.com/ us.amazon.nova-pro-v1:0"
        );
    }

    #[test]
    fn a_compatible_server_gets_what_no_provider_is_set_up_for() {
        const LOCAL: &[(&str, &str)] = &[("OPENAI_BASE_URL", "http://localhost:8080/v1")];
        assert_eq!(resolved("claude-haiku-4-5", LOCAL), "http://localhost:8080/v1/ claude-haiku-4-5");
        assert_eq!(resolved("openai/gpt-oss-20b", LOCAL), "http://localhost:8080/v1/ openai/gpt-oss-20b");
        assert!(resolved("anthropic:claude-haiku-4-5", LOCAL).contains("ANTHROPIC_API_KEY"));
    }

    #[test]
    fn a_name_cannot_choose_an_endpoint() {
        for name in ["http://localhost:1/v1", "gemini:../files", "gemini:a?key=b", ""] {
            assert!(resolved(name, &[("GEMINI_API_KEY", "a")]).ends_with("is not a model's name"), "{name}");
        }
    }

    #[test]
    fn a_providers_key_does_not_go_to_a_configured_server() {
        let settings: ModelSettings = serde_json::from_str(r#"{"url": "http://localhost:8080/v1"}"#).unwrap();
        assert_eq!(settings.endpoint("local", &|_| Some("secret".into())).unwrap().1, None);
    }
}
