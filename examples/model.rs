//! A traced call to an OpenAI-compatible model, for the Rust examples.

use std::env;

use anyhow::{Context, Result};
use hopscope_sdk::{Usage, llm, trace_headers};
use serde_json::{Value, json};

pub fn http_client() -> reqwest::Client {
    #[allow(deprecated, reason = "the other provider needs cmake to build")]
    let _already_installed = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::new()
}

pub async fn ask(client: &reqwest::Client, instructions: &str, prompt: &str) -> Result<String> {
    let base = env::var("OPENAI_BASE_URL").unwrap_or_else(|_| "https://api.openai.com/v1".into());
    let key = env::var("OPENAI_API_KEY").context("OPENAI_API_KEY is not set; examples/run uses a scripted model")?;
    let model = env::var("MODEL").unwrap_or_else(|_| "gpt-4.1-mini".into());
    let messages = json!([{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]);
    let body = json!({"model": model, "messages": messages});

    let call = llm(&model).provider("openai").input(&messages).scope_async(async |call| {
        let request = client.post(format!("{base}/chat/completions")).bearer_auth(key).json(&body);
        let response = request.headers((&trace_headers()).try_into()?).send().await?;
        let reply: Value = response.error_for_status()?.json().await?;
        let text =
            |pointer| reply.pointer(pointer).and_then(Value::as_str).context(format!("no {pointer} in the reply"));
        let tokens = |pointer| reply["usage"].pointer(pointer).and_then(Value::as_u64);
        call.response(text("/model")?, text("/id")?);
        call.usage(Usage {
            input_tokens: tokens("/prompt_tokens"),
            output_tokens: tokens("/completion_tokens"),
            cache_read_tokens: tokens("/prompt_tokens_details/cached_tokens"),
            reasoning_tokens: tokens("/completion_tokens_details/reasoning_tokens"),
            ..Usage::default()
        });
        let answer = text("/choices/0/message/content")?;
        call.output(answer);
        Ok(answer.to_owned())
    });
    call.await
}
