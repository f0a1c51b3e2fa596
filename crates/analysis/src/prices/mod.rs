//! The price of one call: the user's own, else that of `genai-prices`, else the sender's estimate.

mod library;
mod overrides;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use hopscope_model::{Call, Money, Timestamp};
use parking_lot::RwLock;

use crate::SettingsError;
pub(crate) use library::PRICE_DATA;
use library::{Cell, Listing};
pub use overrides::PriceOverride;

/// Senders choose model names, so the cache is emptied when it has this many entries.
const CACHE_LIMIT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pricing {
    Override(Money),
    Listed(Money),
    Reported(Money),
    UnknownModel,
    NoUsage,
}

impl Pricing {
    pub fn cost(self) -> Option<Money> {
        match self {
            Self::Override(cost) | Self::Listed(cost) | Self::Reported(cost) => Some(cost),
            Self::UnknownModel | Self::NoUsage => None,
        }
    }

    pub fn explain(self) -> &'static str {
        match self {
            Self::Override(_) => "configured price",
            Self::Listed(_) => "genai-prices",
            Self::Reported(_) => "reported by the sender",
            Self::UnknownModel => "no price for this model",
            Self::NoUsage => "no usage reported",
        }
    }
}

/// A call's token counts, with no part larger than its whole.
#[derive(Clone, Copy, Default)]
struct Tokens {
    input: u64,
    cache_read: u64,
    cache_write: u64,
    cache_write_1h: u64,
    output: u64,
    reasoning: u64,
}

impl Tokens {
    fn of(call: &Call) -> Self {
        let part = |count: Option<u64>, whole: u64| count.unwrap_or(0).min(whole);
        let (input, output) = (call.usage.input_tokens.unwrap_or(0), call.usage.output_tokens.unwrap_or(0));
        let cache_read = part(call.usage.cache_read_tokens, input);
        let cache_write = part(call.usage.cache_write_tokens, input - cache_read);
        let cache_write_1h = part(call.cache_write_1h_tokens, cache_write);
        Self {
            input,
            cache_read,
            cache_write,
            cache_write_1h,
            output,
            reasoning: part(call.usage.reasoning_tokens, output),
        }
    }
}

/// Whole femtodollars for a token of each kind, and for the request. Sums of these are exact.
#[derive(Clone, Copy, PartialEq)]
struct Rates {
    request: f64,
    input: f64,
    cache_read: f64,
    cache_write: f64,
    cache_write_1h: f64,
    output: f64,
    reasoning: f64,
}

impl Rates {
    fn charge(&self, tokens: Tokens) -> Money {
        let lines = [
            (self.input, tokens.input - tokens.cache_read - tokens.cache_write),
            (self.cache_read, tokens.cache_read),
            (self.cache_write, tokens.cache_write - tokens.cache_write_1h),
            (self.cache_write_1h, tokens.cache_write_1h),
            (self.output, tokens.output - tokens.reasoning),
            (self.reasoning, tokens.reasoning),
        ];
        let femtodollars = self.request + lines.iter().map(|&(rate, count)| rate * count as f64).sum::<f64>();
        Money((femtodollars / 1e6).round() as i64)
    }
}

/// How the calls of one model in one [`Cell`] are priced.
#[derive(Clone)]
enum Tariff {
    Override(Rates),
    Flat(Rates),
    /// The rates change within the cell, so the library is asked about each call.
    Varying(Listing),
    Unknown,
}

pub(crate) struct PriceList {
    overrides: Vec<PriceOverride>,
    hasher: RandomState,
    /// By a hash of all that picks a tariff, so that a hit copies no names.
    cache: RwLock<HashMap<u64, Tariff>>,
}

impl PriceList {
    pub fn new(overrides: Vec<PriceOverride>) -> Result<Self, SettingsError> {
        overrides.iter().try_for_each(PriceOverride::validate)?;
        Ok(Self { overrides, hasher: RandomState::default(), cache: RwLock::default() })
    }

    pub fn price(&self, call: &Call, at: Timestamp) -> Pricing {
        // Senders report 0 for a model that they have no price for.
        let reported = call.reported_cost.filter(|cost| cost.0 > 0).map(Pricing::Reported);
        // They also write zeros for usage that they never learned.
        if call.usage.total().is_none_or(|tokens| tokens == 0) {
            return reported.unwrap_or(Pricing::NoUsage);
        }
        let tokens = Tokens::of(call);
        let cell = Cell::of(tokens, at);
        let key = self.hasher.hash_one((&call.provider, &call.model, &call.requested_model, &call.service_tier, cell));
        let cached = self.cache.read().get(&key).cloned();
        let tariff = cached.unwrap_or_else(|| {
            let tariff = self.tariff(call, cell);
            let mut cache = self.cache.write();
            if cache.len() >= CACHE_LIMIT {
                cache.clear();
            }
            cache.insert(key, tariff.clone());
            tariff
        });
        let known = match tariff {
            Tariff::Override(rates) => Some(Pricing::Override(rates.charge(tokens))),
            Tariff::Flat(rates) => Some(Pricing::Listed(rates.charge(tokens))),
            Tariff::Varying(listing) => listing.usd(tokens, at).map(|usd| Pricing::Listed(Money::from_usd(usd))),
            Tariff::Unknown => None,
        };
        known.or(reported).unwrap_or(Pricing::UnknownModel)
    }

    fn tariff(&self, call: &Call, cell: Cell) -> Tariff {
        let provider = call.provider.as_deref();
        let mut models: Vec<&str> =
            [&call.model, &call.requested_model].into_iter().flatten().map(|it| &**it).collect();
        // Bedrock's request names the region, which sets the price, and its answer does not.
        if matches!(models[..], [answered, asked] if asked.contains(&format!(".{answered}"))) {
            models.reverse();
        }
        let configured = |models: &[&str]| {
            self.overrides.iter().find(|entry| models.iter().any(|model| entry.covers(provider, model)))
        };
        if let Some(other) = configured(&models).and_then(|entry| entry.same_as.as_deref()) {
            models = vec![other];
        }
        if let Some(rates) = configured(&models).and_then(PriceOverride::rates) {
            return Tariff::Override(rates);
        }
        match models.iter().find_map(|model| Listing::find(provider, model, call.service_tier.as_deref())) {
            Some(listing) => listing.rates_throughout(cell).map_or(Tariff::Varying(listing), Tariff::Flat),
            None => Tariff::Unknown,
        }
    }
}
