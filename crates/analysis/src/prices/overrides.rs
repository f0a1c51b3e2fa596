//! The user's own prices: discounts, private models and deployment names.

use serde::Deserialize;

use super::Rates;
use crate::SettingsError;

/// One `[[prices]]` entry. Prices are in US dollars per million tokens. The first that fits wins.
#[derive(Deserialize, Clone, Debug, Default)]
#[serde(deny_unknown_fields)]
pub struct PriceOverride {
    /// The model that answered or was asked for, in any case. A final `*` matches any ending.
    pub model: String,
    pub provider: Option<String>,
    pub input: Option<f64>,
    pub output: Option<f64>,
    /// By default as `input`.
    pub cache_read: Option<f64>,
    /// By default as `input`.
    pub cache_write: Option<f64>,
    /// By default as `cache_write`.
    pub cache_write_1h: Option<f64>,
    /// Another model whose prices apply, in place of all the above.
    pub same_as: Option<String>,
}

impl PriceOverride {
    pub(super) fn validate(&self) -> Result<(), SettingsError> {
        let prices = [self.input, self.output, self.cache_read, self.cache_write, self.cache_write_1h];
        let problem = match &self.same_as {
            _ if prices.iter().flatten().any(|price| !price.is_finite() || *price < 0.0) => "must be 0 or more",
            Some(_) if prices.iter().any(Option::is_some) => "has both same_as and prices of its own",
            None if self.rates().is_none() => "needs input and output, or same_as",
            _ => return Ok(()),
        };
        Err(SettingsError::Price { model: self.model.clone(), problem })
    }

    pub(super) fn covers(&self, provider: Option<&str>, model: &str) -> bool {
        let (name, model) = match self.model.strip_suffix('*') {
            Some(prefix) => (prefix, model.get(..prefix.len()).unwrap_or(model)),
            None => (self.model.as_str(), model),
        };
        name.eq_ignore_ascii_case(model)
            && self.provider.as_ref().is_none_or(|own| provider.is_some_and(|sent| own.eq_ignore_ascii_case(sent)))
    }

    pub(super) fn rates(&self) -> Option<Rates> {
        let rate = |usd_per_million: f64| (usd_per_million * 1e9).round();
        let (input, output) = (rate(self.input?), rate(self.output?));
        let cache_write = self.cache_write.map_or(input, rate);
        Some(Rates {
            request: 0.0,
            input,
            cache_read: self.cache_read.map_or(input, rate),
            cache_write,
            cache_write_1h: self.cache_write_1h.map_or(cache_write, rate),
            output,
            reasoning: output,
        })
    }
}
