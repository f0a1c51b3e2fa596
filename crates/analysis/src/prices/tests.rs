use fastrand::Rng;
use genai_prices::Calculator;
use hopscope_model::{Nanos, Usage};

use super::*;

/// 2026-06-01.
const NOW: Timestamp = Timestamp(1_780_272_000_000_000_000);

fn call(provider: &str, model: &str, input: u64, output: u64) -> Call {
    Call {
        provider: Some(provider.into()).filter(|_| !provider.is_empty()),
        model: Some(model.into()),
        usage: Usage { input_tokens: Some(input), output_tokens: Some(output), ..Usage::default() },
        ..Call::default()
    }
}

fn price_list(entries: &[&str]) -> Result<PriceList, SettingsError> {
    PriceList::new(entries.iter().map(|entry| toml::from_str(&entry.replace(", ", "\n")).unwrap()).collect())
}

fn usd(prices: &PriceList, call: &Call) -> Option<f64> {
    prices.price(call, NOW).cost().map(Money::as_usd)
}

#[test]
fn cached_tokens_have_their_own_rates() {
    let mut call = call("anthropic", "claude-haiku-4-5", 12_100, 500);
    (call.usage.cache_read_tokens, call.usage.cache_write_tokens) = (Some(10_000), Some(2_000));
    assert_eq!(usd(&price_list(&[]).unwrap(), &call), Some(0.0061));
}

#[test]
fn a_model_is_found_under_any_spelling_of_its_provider() {
    let prices = price_list(&[]).unwrap();
    for (provider, model) in [("azure.ai.openai", "gpt-4.1"), ("some-framework", "gpt-4.1"), ("", "openai/gpt-4.1")] {
        assert_eq!(usd(&prices, &call(provider, model, 1000, 0)), Some(0.002), "{provider} {model}");
    }
}

#[test]
fn a_call_of_no_tokens_is_unpriced_and_not_free() {
    assert_eq!(price_list(&[]).unwrap().price(&call("openai", "gpt-4.1", 0, 0), NOW), Pricing::NoUsage);
}

#[test]
fn the_host_sets_the_price() {
    let prices = price_list(&[]).unwrap();
    let sonnet = "claude-sonnet-4-5-20250929";
    for (region, expected) in [("us", 0.0033), ("global", 0.003)] {
        let id = format!("{region}.anthropic.{sonnet}-v1:0");
        for provider in ["aws.bedrock", "anthropic", ""] {
            assert_eq!(usd(&prices, &call(provider, &id, 1000, 0)), Some(expected), "{provider} {id}");
            let answered = Call { requested_model: Some(id.as_str().into()), ..call(provider, sonnet, 1000, 0) };
            assert_eq!(usd(&prices, &answered), Some(expected), "{provider} {id}");
        }
    }
    assert_eq!(usd(&prices, &call("", "openai:gpt-4.1", 1000, 0)), Some(0.002));
    assert_eq!(usd(&prices, &call("ollama", "deepseek-r1:8b", 1000, 0)), None);
}

#[test]
fn overrides_come_first_and_the_senders_estimate_last() {
    let entries =
        ["model = 'GPT-4*', provider = 'openai', input = 1, output = 3", "model = 'prod', same_as = 'gpt-4.1'"];
    let prices = price_list(&entries).unwrap();
    let estimated = |call| Call { reported_cost: Some(Money::from_usd(9.0)), ..call };
    assert_eq!(usd(&prices, &estimated(call("openai", "gpt-4.1", 1000, 1000))), Some(0.004));
    assert_eq!(usd(&prices, &estimated(call("azure.ai.openai", "prod", 1000, 1000))), Some(0.01));
    assert_eq!(usd(&prices, &estimated(call("", "homemade", 1000, 1000))), Some(9.0));
    assert_eq!(usd(&prices, &Call { reported_cost: Some(Money(0)), ..call("", "homemade", 1000, 1000) }), None);
}

#[test]
fn an_incomplete_override_is_refused() {
    let error = price_list(&["model = 'm', input = 1"]).err().unwrap();
    assert_eq!(error.to_string(), "the price of \"m\" needs input and output, or same_as");
}

#[test]
fn measured_rates_give_the_librarys_price() {
    let (mut rng, prices) = (Rng::with_seed(1), price_list(&[]).unwrap());
    let (mut compared, mut varying) = (0, 0);
    // The makers' own lists have the tiers, dates and off-peak hours; the rest are sampled.
    let makers = ["openai", "anthropic", "google", "deepseek", "x-ai", "perplexity"];
    for provider in Calculator::bundled().providers() {
        let sampled = if makers.contains(&provider.id()) { 1 } else { 20 };
        for model in provider.models().step_by(sampled).flat_map(|model| [model; 3]) {
            let edge = [1_000, 32_000, 128_000, 200_000, 272_000, 900_000][rng.usize(..6)];
            let mut call = call(provider.id(), model.id(), edge + rng.u64(..3) - 1, rng.u64(..9_000));
            let mut part = || rng.bool().then(|| rng.u64(..edge));
            (call.usage.cache_read_tokens, call.usage.cache_write_tokens) = (part(), part());
            (call.usage.reasoning_tokens, call.cache_write_1h_tokens) = (part(), part());
            call.service_tier = ["batch", "flex", "priority"].get(rng.usize(..6)).map(|&tier| tier.into());
            let at = NOW + Nanos::seconds(rng.i64(-50_000_000..30_000_000));

            let tokens = Tokens::of(&call);
            let Some(listing) = Listing::find(Some(provider.id()), model.id(), call.service_tier.as_deref()) else {
                continue;
            };
            let (fast, slow) =
                (prices.price(&call, at).cost().unwrap(), Money::from_usd(listing.usd(tokens, at).unwrap()));
            assert!((fast.0 - slow.0).abs() <= 1, "{call:?} at {at}: {fast:?} is not {slow:?}");
            compared += 1;
            varying += usize::from(listing.rates_throughout(Cell::of(tokens, at)).is_none());
        }
    }
    assert!(varying > 0 && varying < compared / 4, "{varying} of {compared}");
}
