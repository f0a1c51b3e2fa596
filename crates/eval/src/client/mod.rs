//! The one client for judges and replay.

mod chat;
mod endpoints;
mod failure;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::OnceLock;
use std::time::Duration;

use genai::chat::{ChatMessage, ChatOptions, ChatResponse, ContentPart, JsonSpec, ReasoningEffort, StopReason};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use hopscope_model::{Call, Message, MessagePart, Nanos, Text, Usage};
use serde_json::Value;

pub(crate) use chat::{Chat, SAMPLING_PARAMETERS, is_unsendable};
pub use endpoints::ModelSettings;
use endpoints::{Provider, Variables};
pub use failure::ModelError;

const CONTEXT_TOKENS: u32 = 32_000;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A provider that asks for more than this is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// For each attempt.
    pub timeout: Nanos,
    pub retries: u8,
}

/// The models that a server can reach. Nothing is built or sent until one is asked for.
pub struct Models {
    configured: BTreeMap<String, ModelSettings>,
    variables: Box<Variables>,
    patience: Patience,
    /// For http, then for https.
    clients: [OnceLock<Result<genai::Client, String>>; 2],
}

pub struct Model {
    /// As it was asked for.
    pub name: Text,
    settings: ModelSettings,
    target: ServiceTarget,
    key: Option<String>,
    client: genai::Client,
    patience: Patience,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub message: Message,
    pub stop: Stop,
    pub call: Call,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Finished,
    CutOff,
    Refused(Text),
}

impl Models {
    pub fn new(
        configured: BTreeMap<String, ModelSettings>,
        patience: Patience,
        variables: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let variables = Box::new(move |name: &str| variables(name).filter(|value| !value.is_empty()));
        Self { configured, variables, patience, clients: Default::default() }
    }

    pub fn get(&self, name: &str) -> Result<Model, ModelError> {
        let settings = match self.configured.get(name) {
            Some(settings) => settings.clone(),
            None => ModelSettings::implied(name, &self.variables)?,
        };
        let (url, key) = settings.endpoint(name, &self.variables)?;
        let is_secure = url.scheme() == "https";
        let client = self.clients[usize::from(is_secure)].get_or_init(|| connect(is_secure)).clone();
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(url.as_str()),
            // The library wants a key even for a server that has none.
            auth: AuthData::Key(key.clone().unwrap_or_else(|| "none".into())),
            model: ModelIden::new(settings.provider.conventions().adapter, settings.model.as_deref().unwrap_or(name)),
        };
        Ok(Model {
            name: name.into(),
            settings,
            target,
            key,
            client: client.map_err(ModelError::Setup)?,
            patience: self.patience,
        })
    }
}

fn connect(is_secure: bool) -> Result<genai::Client, String> {
    // A redirect would take the key to a place that nobody configured.
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    // A model on plain http is nearby, and must work on a machine with no certificates.
    let builder = if is_secure { builder } else { builder.tls_certs_only([]).no_proxy() };
    let http = builder.build().map_err(|error| format!("cannot set up an HTTP client: {error}"))?;
    genai::Client::builder().with_reqwest(http).build().map_err(|error| error.to_string())
}

impl Model {
    pub(crate) fn context_tokens(&self) -> usize {
        self.settings.context_tokens.map_or(CONTEXT_TOKENS, NonZeroU32::get) as usize
    }

    /// Others take a prompt that ends with the assistant for the start of their own answer, or refuse it.
    pub(crate) fn answers_after_assistant(&self) -> bool {
        matches!(self.settings.provider, Provider::Openai | Provider::OpenaiResponses)
    }

    /// Asks for the next answer, and adds it to the chat.
    pub(crate) async fn ask(&self, chat: &mut Chat) -> Result<Answer, ModelError> {
        let options = self.options(chat);
        let mut retries = 0;
        let response = loop {
            let attempt = self.client.exec_chat(self.target.clone(), chat.request.clone(), Some(&options));
            let (error, wait) = match tokio::time::timeout(self.patience.timeout.to_std(), attempt).await {
                Ok(Ok(response)) => break response,
                Ok(Err(error)) => {
                    if let genai::Error::ChatResponseGeneration { response_body, .. } = &error
                        && let Some(words) = refusal(response_body)
                    {
                        return Err(ModelError::Rejected(format!("the model refused: {words}")));
                    }
                    failure::classify(error, self.key.as_deref())
                }
                Err(_) => (
                    ModelError::Unavailable(format!("the model did not answer within {}", self.patience.timeout)),
                    None,
                ),
            };
            let backoff = (FIRST_BACKOFF * (1 << retries.min(6))).mul_f64(0.75 + fastrand::f64() / 4.0);
            let wait = wait.unwrap_or(backoff);
            if !matches!(error, ModelError::Unavailable(_)) || retries >= self.patience.retries || wait > LONGEST_WAIT {
                return Err(error);
            }
            retries += 1;
            tokio::time::sleep(wait).await;
        };
        let answer = self.read(&response)?;
        // As it came, since the provider wants its signed reasoning back.
        chat.request.messages.push(ChatMessage::assistant(response.content));
        Ok(answer)
    }

    fn options(&self, chat: &Chat) -> ChatOptions {
        let mut options = chat.options.clone().with_capture_raw_body(true).with_normalize_reasoning_content(true);
        options.max_tokens = self.settings.max_output_tokens.map(NonZeroU32::get).or(options.max_tokens);
        if self.settings.structured_output != Some(false) {
            options.response_format = chat.schema.clone().map(|schema| JsonSpec::new("verdict", schema).into());
        }
        match self.settings.provider {
            // Nothing is sent for this. It stops the library from taking the end of `qwen-max` for an effort.
            Provider::Openai | Provider::OpenaiResponses => options.reasoning_effort = Some(ReasoningEffort::Budget(0)),
            // Recent Claude models answer 400 to either.
            Provider::Anthropic | Provider::Bedrock => (options.temperature, options.top_p) = (None, None),
            Provider::Gemini => {}
        }
        options
    }

    fn read(&self, response: &ChatResponse) -> Result<Answer, ModelError> {
        let parts = response.content.iter().filter_map(|part| match part {
            ContentPart::Text(text) => Some(MessagePart::Text { content: text.clone() }),
            ContentPart::ToolCall(call) => Some(MessagePart::ToolCall {
                id: Some(call.call_id.clone()),
                name: call.fn_name.clone(),
                arguments: call.fn_arguments.to_string(),
            }),
            _ => None,
        });
        let message = Message { role: "assistant".into(), name: None, parts: parts.collect() };
        let stop = match (response.captured_raw_body.as_ref().and_then(refusal), &response.stop_reason) {
            (Some(words), _) => Stop::Refused(words),
            (_, Some(StopReason::MaxTokens(_))) => Stop::CutOff,
            (_, Some(StopReason::ContentFilter(reason))) => Stop::Refused(reason.as_str().into()),
            (_, Some(reason)) if matches!(reason.raw(), "content_filtered" | "guardrail_intervened") => {
                Stop::Refused(reason.raw().into())
            }
            (_, None) if message.parts.is_empty() => return Err(ModelError::Malformed("it holds no message".into())),
            _ => Stop::Finished,
        };
        let count = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok());
        let (usage, prompt) = (&response.usage, response.usage.prompt_tokens_details.as_ref());
        let mut call = Call {
            model: Some(Text::from(&*response.provider_model_iden.model_name)),
            provider: Some(self.settings.provider.conventions().name.into()),
            usage: Usage {
                input_tokens: count(usage.prompt_tokens),
                output_tokens: count(usage.completion_tokens),
                cache_read_tokens: count(prompt.and_then(|details| details.cached_tokens)),
                cache_write_tokens: count(prompt.and_then(|details| details.cache_creation_tokens)),
                reasoning_tokens: count(
                    usage.completion_tokens_details.as_ref().and_then(|details| details.reasoning_tokens),
                ),
            },
            requested_model: Some(Text::from(&*self.target.model.model_name)),
            ..Call::default()
        };
        // The library adds cache tokens to the input for Anthropic, but not for Bedrock.
        if let (Provider::Bedrock, Some(input)) = (self.settings.provider, &mut call.usage.input_tokens) {
            *input += [call.usage.cache_read_tokens, call.usage.cache_write_tokens].iter().flatten().sum::<u64>();
        }
        Ok(Answer { message, stop, call })
    }
}

/// The refusals that the library passes over: those of OpenAI's two APIs, and a prompt that Gemini blocks.
fn refusal(body: &Value) -> Option<Text> {
    let in_output = body["output"].as_array().into_iter().flatten().map(|item| &item["content"][0]["refusal"]);
    let mut places = [&body["choices"][0]["message"]["refusal"], &body["promptFeedback"]["blockReason"]]
        .into_iter()
        .chain(in_output);
    places.find_map(|place| place.as_str().filter(|words| !words.is_empty())).map(|words| Text::shortened(words, 200))
}
