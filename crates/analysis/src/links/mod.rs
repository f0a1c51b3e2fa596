//! Other runs that repeat or complete this one.
//!
//! A run leaves clues and looks up those of others. Both runs of a pair apply the same rule to the
//! same two clues, so they agree whichever is analysed first.

mod loose_ends;
mod twins;

use hopscope_model::{Clue, ClueKey, Evidence, LinkedRun, Nanos, Relation, SpanRef, Timestamp, TraceId, stable_hash};

use crate::Facts;
pub(crate) use twins::may_match;

const PERIOD: Nanos = Nanos::seconds(120);
/// How many clues on each side of the nearest in time are tried, which keeps the work linear.
const WINDOW: usize = 32;

/// A clue of this run, with the span that it is about.
pub(crate) struct Lead {
    pub clue: Clue,
    pub span: usize,
    /// The hash under which its counterpart is filed, and the times that it may be filed at.
    seeks: Option<(u64, Timestamp, Timestamp)>,
    /// For a span link, its other end, which leaves no clue.
    target: Option<SpanRef>,
}

/// Another run's clue that matches.
pub(crate) struct Link {
    pub run: LinkedRun,
    pub span: usize,
    pub other: Clue,
}

pub(crate) fn leads(facts: &Facts) -> Vec<Lead> {
    let mut leads = Vec::with_capacity(facts.calls.len() + 2);
    twins::leads(facts, &mut leads);
    loose_ends::leads(facts, &mut leads);
    leads
}

pub(crate) fn keys(trace_id: TraceId, leads: &[Lead]) -> Vec<ClueKey> {
    let mut keys = Vec::with_capacity(leads.len() + 4);
    keys.push(loose_ends::linked_to(trace_id));
    keys.extend(leads.iter().flat_map(Lead::keys));
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// Finds the links, and gives up the calls that another run counts.
pub(crate) fn follow(facts: &mut Facts, leads: &[Lead], peers: &[Clue]) -> Vec<Link> {
    let mut peers: Vec<_> = peers.iter().filter(|clue| clue.trace_id != facts.trace_id).collect();
    peers.sort_unstable_by(|a, b| (a.key, filed_at(a)).cmp(&(b.key, filed_at(b))).then_with(|| a.cmp(b)));
    let peers = Peers(peers);
    let mut links = Vec::new();
    if !peers.0.is_empty() {
        twins::follow(facts, leads, &peers, &mut links);
    }
    loose_ends::follow(facts, leads, &peers, &mut links);
    links
}

/// One entry for each other run and relation, the broken link if there is one.
pub(crate) fn linked_runs(links: &[Link]) -> Vec<LinkedRun> {
    let mut runs: Vec<_> = links.iter().map(|link| link.run.clone()).collect();
    runs.sort_by_key(|run| (run.trace_id, run.relation, !run.broken));
    runs.dedup_by_key(|run| (run.trace_id, run.relation));
    runs
}

impl Lead {
    /// Filed under `hash`, and so far looking for nothing.
    fn new(facts: &Facts, span: usize, evidence: Evidence, side: Relation, hash: u64, detail: u64) -> Self {
        let node = &facts.tree.nodes[span];
        let mut clue = Clue {
            key: ClueKey { period: 0, hash },
            trace_id: facts.trace_id,
            span_id: facts.tree.spans[span].id,
            evidence,
            side,
            start: node.start,
            end: node.end,
            agent: facts.agents.name_at(span).cloned(),
            detail,
        };
        clue.key.period = period(evidence, filed_at(&clue));
        Self { clue, span, seeks: None, target: None }
    }

    fn seeking(mut self, hash: u64, before: Nanos, after: Nanos) -> Self {
        let time = filed_at(&self.clue);
        self.seeks = Some((hash, time - before, time + after));
        self
    }

    /// No reach is longer than a period of its evidence, so its ends and middle cover it.
    fn keys(&self) -> impl Iterator<Item = ClueKey> {
        let mut previous = None;
        let times =
            self.seeks.into_iter().flat_map(|(hash, from, to)| [from, filed_at(&self.clue), to].map(|at| (hash, at)));
        let keys = times.map(|(hash, at)| ClueKey { period: period(self.clue.evidence, at), hash });
        keys.filter(move |&key| previous.replace(key) != Some(key))
    }

    fn link(&self, other: &Clue, relation: Relation, broken: bool) -> Link {
        let Clue { evidence, span_id, .. } = self.clue;
        let run =
            LinkedRun { trace_id: other.trace_id, relation, evidence, span_id, other_span_id: other.span_id, broken };
        Link { run, span: self.span, other: other.clone() }
    }
}

/// The other runs' clues, by key and time.
struct Peers<'a>(Vec<&'a Clue>);

impl<'a> Peers<'a> {
    fn with_key(&self, key: ClueKey) -> &[&'a Clue] {
        &self.0[self.0.partition_point(|clue| clue.key < key)..self.0.partition_point(|clue| clue.key <= key)]
    }

    /// Those within the lead's reach.
    fn near(&self, lead: &Lead) -> impl Iterator<Item = &'a Clue> {
        let nearby = lead.keys().flat_map(|key| {
            let clues = self.with_key(key);
            let middle = clues.partition_point(|clue| filed_at(clue) < filed_at(&lead.clue));
            clues[middle.saturating_sub(WINDOW)..].iter().take(2 * WINDOW).copied()
        });
        let in_reach = |clue: &Clue| lead.seeks.is_some_and(|(_, from, to)| (from..=to).contains(&filed_at(clue)));
        nearby.filter(move |clue| clue.evidence == lead.clue.evidence && in_reach(clue))
    }
}

/// Twins end together, though one may start well before the other.
fn filed_at(clue: &Clue) -> Timestamp {
    if matches!(clue.evidence, Evidence::ResponseId | Evidence::Usage) { clue.end } else { clue.start }
}

/// Work may wait in a queue, so loose ends are filed more coarsely, in the same unit.
fn period(evidence: Evidence, time: Timestamp) -> i64 {
    let period = time.0.div_euclid(PERIOD.0);
    match evidence {
        Evidence::SpanLink => 0,
        Evidence::ResponseId | Evidence::Usage => period,
        Evidence::ToolCallId | Evidence::Handoff | Evidence::Task => period - period.rem_euclid(32),
    }
}

/// A stable hash of three numbers.
pub(crate) fn mix(parts: [u64; 3]) -> u64 {
    stable_hash(parts.map(u64::to_le_bytes).as_flattened())
}
