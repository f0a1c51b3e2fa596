//! The calls that a provider billed, each counted once, whatever number of spans describe it.

mod sums;
mod twins;

use hopscope_model::{Call, Hints, Money, SpanKind, SpanRef, Spend, TraceId, Usage};

use crate::agents::Agents;
use crate::prices::{PriceList, Pricing};
use crate::tree::Tree;
pub(crate) use twins::coincide;

/// What became of one span that describes a call or reports usage.
pub(crate) struct Entry {
    pub span: usize,
    pub standing: Standing,
    /// It is counted, but a span that has yet to arrive may show that it should not be.
    pub provisional: bool,
    /// Set by [`price`] if it is counted.
    pub pricing: Option<Pricing>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Counted,
    /// Another span describes the same call.
    Twin(SpanRef),
    /// Its usage is that of calls below it.
    Sum,
    /// It failed with no usage.
    Unbilled,
    /// It is no model call, and names a model without reporting usage.
    NoCall,
}

impl Entry {
    pub fn is_counted(&self) -> bool {
        self.standing == Standing::Counted
    }

    pub fn cost(&self) -> Option<Money> {
        self.pricing.and_then(Pricing::cost)
    }

    /// Nothing unless it is counted.
    pub fn spend(&self, tree: &Tree) -> Spend {
        if !self.is_counted() {
            return Spend::default();
        }
        let cost_usd = self.cost();
        Spend { llm_calls: 1, usage: usage(tree, self.span), cost_usd, unpriced_calls: cost_usd.is_none().into() }
    }
}

/// An entry for every span with a call, in tree order. Counted calls gain what their twins know.
pub(crate) fn count(trace_id: TraceId, tree: &mut Tree, agents: &Agents) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(tree.len());
    for at in 0..tree.len() {
        if is_model_call(tree, at) {
            tree.spans[at].call.get_or_insert_default();
        }
        let Some(call) = &tree.spans[at].call else { continue };
        let standing = match (is_model_call(tree, at), reports_spend(call)) {
            (true, false) if tree.failed(at) => Standing::Unbilled,
            (false, false) => Standing::NoCall,
            _ => Standing::Counted,
        };
        // A call that is a whole trace is most often the twin of one in another.
        let provisional = !is_model_call(tree, at) || tree.spans[at].parent.is_none();
        entries.push(Entry { span: at, standing, provisional, pricing: None });
    }
    sums::discount(tree, agents, &mut entries);
    twins::merge(trace_id, tree, agents, &mut entries);
    entries
}

pub(crate) fn price(tree: &Tree, entries: &mut [Entry], prices: &PriceList) {
    for entry in entries.iter_mut().filter(|entry| entry.is_counted()) {
        let span = &tree.spans[entry.span];
        entry.pricing = span.call.as_ref().map(|call| prices.price(call, span.start));
    }
}

pub(crate) fn counted(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries.iter().filter(|entry| entry.is_counted())
}

pub(crate) fn usage(tree: &Tree, at: usize) -> Usage {
    tree.spans[at].call.as_ref().map(|call| call.usage).unwrap_or_default()
}

pub(crate) fn is_model_call(tree: &Tree, at: usize) -> bool {
    matches!(tree.nodes[at].kind, SpanKind::Llm | SpanKind::Embedding) && !tree.has(at, Hints::AGGREGATE_USAGE)
}

/// Some senders write zeros where they know nothing, and no billed call uses no token.
fn reports_spend(call: &Call) -> bool {
    call.usage.total().is_some_and(|tokens| tokens > 0) || call.reported_cost.is_some_and(|cost| cost.0 > 0)
}

pub(crate) fn fill<T: Clone>(gap: &mut Option<T>, from: &Option<T>) {
    if gap.is_none() {
        gap.clone_from(from);
    }
}

/// Adds to `call` what another description of it knows.
pub(crate) fn fill_call(call: &mut Call, other: &Call) {
    // Of two input counts that differ, the smaller has left out the cache.
    let (mut usage, lesser) = match call.usage.input_tokens < other.usage.input_tokens {
        true => (other.usage, call.usage),
        false => (call.usage, other.usage),
    };
    fill(&mut usage.output_tokens, &lesser.output_tokens);
    usage.cache_read_tokens = usage.cache_read_tokens.max(lesser.cache_read_tokens);
    usage.cache_write_tokens = usage.cache_write_tokens.max(lesser.cache_write_tokens);
    usage.reasoning_tokens = usage.reasoning_tokens.max(lesser.reasoning_tokens);
    call.usage = usage;
    if call.model.is_some() && call.model != other.model {
        fill(&mut call.requested_model, &other.model);
    }
    fill(&mut call.model, &other.model);
    fill(&mut call.requested_model, &other.requested_model);
    fill(&mut call.provider, &other.provider);
    fill(&mut call.response_id, &other.response_id);
    fill(&mut call.cache_write_1h_tokens, &other.cache_write_1h_tokens);
    fill(&mut call.service_tier, &other.service_tier);
    fill(&mut call.reported_cost, &other.reported_cost);
    fill(&mut call.finish_reason, &other.finish_reason);
    fill(&mut call.time_to_first_token, &other.time_to_first_token);
}
