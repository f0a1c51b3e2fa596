//! Works out a run's tree, cost, hops and findings from its spans.
//!
//! Nothing here knows a dialect, a store or the clock. The result depends on the set of spans alone,
//! not on their order or on copies, and the work is near-linear with no recursion.
//!
//! Analysis takes two steps, because two things look beyond the run: [`Analyser::draft`] reads the
//! spans and says what to look up, and [`Draft::finish`] takes what was found.

pub mod anomaly;

mod agents;
mod baseline;
mod calls;
mod diff;
mod facts;
mod failure;
mod findings;
mod hops;
mod join;
mod links;
mod prices;
mod report;
mod schemas;
mod settings;
mod status;
mod timing;
mod tools;
mod tree;

use hopscope_model::{
    Annotation, Call, Clue, ClueKey, Money, Nanos, Run, Span, Symptom, Timestamp, TraceId, stable_hash,
};

pub use baseline::HopBaseline;
pub use diff::diff;
use facts::Facts;
pub use join::join;
pub use prices::PriceOverride;
use prices::{PRICE_DATA, PriceList};
use schemas::Schemas;
pub use settings::{AgentSettings, FindingSettings, SettingsError, ToolSettings, WorkflowSettings};

/// Raise it when a change of rule should repair the runs that are already stored.
const RULES_VERSION: u32 = 3;

pub struct Analyser {
    settings: FindingSettings,
    prices: PriceList,
    schemas: Schemas,
    fingerprint: u64,
}

/// A run's own facts, waiting for what is known of other runs.
pub struct Draft<'a> {
    analyser: &'a Analyser,
    facts: Facts,
    leads: Vec<links::Lead>,
    annotations: Vec<Annotation>,
}

/// What analysis needs from outside the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    /// The time since the run's latest span arrived.
    pub quiet: Nanos,
    /// The run is history, so a root that has not come is not waited for.
    pub imported: bool,
    /// The stored clues that have one of [`Draft::clue_keys`]. The run's own are ignored.
    pub peers: &'a [Clue],
    /// The workflow's [`HopBaseline::limit`].
    pub hop_limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub run: Run,
    /// For other runs to find. They never depend on the context.
    pub clues: Vec<Clue>,
    pub symptoms: Vec<Symptom>,
    /// The runs whose analysis depends on this one's clues. A span link may name one that never arrives.
    pub related: Vec<TraceId>,
    /// The quiet after which the run is settled.
    pub settles_after: Nanos,
    /// The run is open and has no finding, and in the same context settling would change only `summary.settled`.
    pub settles_unchanged: bool,
}

impl Analyser {
    pub fn new(settings: FindingSettings, prices: Vec<PriceOverride>) -> Result<Self, SettingsError> {
        settings.validate()?;
        Ok(Self {
            fingerprint: stable_hash(format!("{RULES_VERSION} {PRICE_DATA} {settings:?} {prices:?}")),
            schemas: Schemas::compile(&settings)?,
            prices: PriceList::new(prices)?,
            settings,
        })
    }

    /// Changes with the rules, the price data and the settings.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub fn has_schemas(&self) -> bool {
        !self.schemas.is_empty()
    }

    /// Why `payload` fails the schema of `agent`. It names the place and the rule, never a value.
    pub fn check_payload(&self, agent: &str, payload: &str) -> Option<String> {
        self.schemas.check(agent, payload)
    }

    pub fn price(&self, call: &Call, at: Timestamp) -> Option<Money> {
        self.prices.price(call, at).cost()
    }

    /// Spans may come in any order and more than once. `None` if there are none but log records.
    pub fn draft(&self, trace_id: TraceId, spans: Vec<Span>, annotations: Vec<Annotation>) -> Option<Draft<'_>> {
        let facts = Facts::gather(trace_id, spans)?;
        Some(Draft { analyser: self, leads: links::leads(&facts), facts, annotations })
    }
}

impl Draft<'_> {
    pub fn workflow(&self) -> &str {
        &self.facts.workflow
    }

    /// The same as [`Analysis::clues`], so that runs which are analysed together can be each other's peers.
    pub fn clues(&self) -> impl Iterator<Item = &Clue> {
        self.leads.iter().map(|lead| &lead.clue)
    }

    /// The keys to look up among other runs' clues. They are not the keys of this run's own.
    pub fn clue_keys(&self) -> Vec<ClueKey> {
        links::keys(self.facts.trace_id, &self.leads)
    }

    /// Sorts out clues that have one of the keys and still cannot match. Passing them on would only cost time.
    pub fn may_match(&self) -> impl Fn(&Clue) -> bool + use<> {
        links::may_match(&self.leads)
    }

    pub fn finish(self, context: &Context) -> Analysis {
        let Self { analyser, mut facts, leads, annotations } = self;
        let links = links::follow(&mut facts, &leads, context.peers);
        facts.price(&analyser.prices);

        let settings = &analyser.settings;
        let progress = facts.root.progress(&facts.tree, settings, context);
        let (settled, settles_after) = (progress.settled, progress.settles_after);
        let case =
            findings::Case { facts: &facts, links: &links, settings, settled, learned_hop_limit: context.hop_limit };
        let (findings, budget) = (findings::detect(&case), findings::run_budget(&case));
        let later = findings::Case { settled: true, ..case };
        let settles_unchanged = !settled
            && matches!(facts.root, status::Root::True(_))
            && findings.is_empty()
            && findings::detect(&later).is_empty()
            && findings::run_budget(&later) == budget;
        let symptoms = report::symptoms::find(&facts, &findings);

        let linked_runs = links::linked_runs(&links);
        let mut related: Vec<_> = linked_runs.iter().map(|run| run.trace_id).collect();
        related.dedup();
        let run = report::run(facts, report::Verdict { progress, findings, budget, linked_runs }, annotations);
        let clues = leads.into_iter().map(|lead| lead.clue).collect();
        Analysis { run, clues, symptoms, related, settles_after, settles_unchanged }
    }
}
