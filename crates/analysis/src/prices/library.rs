//! Prices from `genai-prices`. It matches a model's name anew for each call and does not show its
//! rates, so they are measured once, by asking the price of a few made-up calls.

use std::time::UNIX_EPOCH;

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use hopscope_model::{Nanos, Text, Timestamp};

use super::{Rates, Tokens};

/// The release that the prices come from, as pinned in `Cargo.toml`.
pub(crate) const PRICE_DATA: &str = "genai-prices 0.2.1";

/// What a model's maker charges says nothing of what it costs on the user's own machine.
const SELF_HOSTED: &[&str] = &["ollama", "ollama_chat", "vllm", "hosted_vllm", "lmstudio", "lm_studio"];

/// Prices change at midnight, and off-peak rates on the hour or the half.
const SLOT: Nanos = Nanos::seconds(1800);
/// Inputs below 2 to this power share a cell, because no tier starts so low.
const SMALL_INPUT_BITS: u32 = 14;

/// A range of times and of input sizes, within which most models have one set of rates.
#[derive(Clone, Copy, Hash)]
pub(super) struct Cell {
    slot: i64,
    input_bits: u32,
}

impl Cell {
    pub fn of(tokens: Tokens, at: Timestamp) -> Self {
        let input_bits = (u64::BITS - tokens.input.leading_zeros()).max(SMALL_INPUT_BITS);
        Self { slot: at.0.max(0) / SLOT.0, input_bits }
    }

    fn corners(self) -> [(u64, Timestamp); 2] {
        let least = if self.input_bits == SMALL_INPUT_BITS { 1 } else { 1 << (self.input_bits - 1) };
        let start = Timestamp(self.slot * SLOT.0);
        [(least, start), (u64::MAX >> (u64::BITS - self.input_bits), start + SLOT - Nanos(1))]
    }
}

/// Names under which the library knows a model.
#[derive(Clone)]
pub(super) struct Listing {
    provider: Option<Text>,
    model: Text,
    tier: Option<Text>,
}

impl Listing {
    pub fn find(provider: Option<&str>, model: &str, tier: Option<&str>) -> Option<Self> {
        if provider.is_some_and(|provider| SELF_HOSTED.contains(&provider)) {
            return None;
        }
        let mut names = vec![(provider, model), (None, model)];
        // Gateways write the provider in front of the model.
        if let Some((prefix, rest)) = model.split_once(['/', ':']) {
            names.extend([(Some(prefix), rest), (provider, rest), (None, rest)]);
        }
        // Only Bedrock spells a model `us.anthropic.claude-…`, whichever client called it.
        if model.split_once('.').is_some_and(|(first, _)| first.bytes().all(|byte| byte.is_ascii_lowercase())) {
            names.push((Some("aws"), model));
        }
        let listing = |(provider, model): (Option<&str>, &str)| Self {
            provider: provider.map(|provider| library_name(provider).into()),
            model: model.into(),
            tier: tier.map(Text::from),
        };
        names.into_iter().map(listing).find(|listing| listing.usd(Tokens::default(), Timestamp(0)).is_some())
    }

    pub fn usd(&self, tokens: Tokens, at: Timestamp) -> Option<f64> {
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, tokens.input as f64),
            (UsageKey::CACHE_READ_TOKENS, tokens.cache_read as f64),
            (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_write as f64),
            (UsageKey::CACHE_WRITE_1H_TOKENS, tokens.cache_write_1h as f64),
            (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
            (UsageKey::OUTPUT_REASONING_TOKENS, tokens.reasoning as f64),
        ]);
        let mut request = PriceRequest::new(&self.model, &usage).with_timestamp(UNIX_EPOCH + Nanos(at.0).to_std());
        request.provider_id = self.provider.as_deref();
        if let Some(tier) = self.tier.as_deref() {
            request = request.with_price_context(if tier == "batch" { "processing" } else { "service_tier" }, tier);
        }
        Calculator::bundled().calculate(&request).ok().map(|price| price.total_price)
    }

    /// The rates, if they are the same at both ends of the cell.
    pub fn rates_throughout(&self, cell: Cell) -> Option<Rates> {
        let [first, last] = cell.corners().map(|(input, at)| self.measure(input, at));
        first.filter(|_| first == last)
    }

    fn measure(&self, count: u64, at: Timestamp) -> Option<Rates> {
        let plain = Tokens { input: count, ..Tokens::default() };
        let (request, with_input) = (self.usd(Tokens::default(), at)?, self.usd(plain, at)?);
        let rate = |tokens, beyond: f64| Some(((self.usd(tokens, at)? - beyond) / count as f64 * 1e15).round());
        Some(Rates {
            request: (request * 1e15).round(),
            input: rate(plain, request)?,
            cache_read: rate(Tokens { cache_read: count, ..plain }, request)?,
            cache_write: rate(Tokens { cache_write: count, ..plain }, request)?,
            cache_write_1h: rate(Tokens { cache_write: count, cache_write_1h: count, ..plain }, request)?,
            output: rate(Tokens { output: count, ..plain }, with_input)?,
            reasoning: rate(Tokens { output: count, reasoning: count, ..plain }, with_input)?,
        })
    }
}

/// The library's id for a provider whose OpenTelemetry name it would mistake or not know.
fn library_name(provider: &str) -> &str {
    match provider {
        _ if provider.starts_with("azure") || provider.starts_with("az.") => "azure",
        _ if provider.starts_with("gcp.") => "google",
        "x_ai" => "x-ai",
        "fireworks_ai" => "fireworks",
        _ => provider,
    }
}
