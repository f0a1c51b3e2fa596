//! The same call in two traces, as when a client's instrumentation cannot see the framework's context.

use hopscope_model::{Clue, Evidence, Nanos, Relation, SpanRef, stable_hash};

use super::{Lead, Link, Peers, mix};
use crate::Facts;
use crate::calls::{Standing, coincide, counted};

/// How far apart the ends of twins may be.
const REACH: Nanos = Nanos::seconds(5);

/// A clue's detail is a hash of the emitter above a hash of the usage, which is 0 if there is none.
fn emitter(clue: &Clue) -> u64 {
    clue.detail >> 32
}

fn usage(clue: &Clue) -> u32 {
    clue.detail as u32
}

pub(super) fn leads(facts: &Facts, leads: &mut Vec<Lead>) {
    for at in counted(&facts.calls).map(|entry| entry.span) {
        let span = &facts.tree.spans[at];
        let Some(call) = &span.call else { continue };
        let tokens = [call.usage.input_tokens, call.usage.output_tokens].map(|count| count.unwrap_or(0));
        let usage = (tokens != [0, 0]).then(|| mix([Evidence::Usage as u64, tokens[0], tokens[1]]) | 1);
        let detail = (stable_hash(span.emitter.as_str()) << 32) | u64::from(usage.unwrap_or(0) as u32);
        let side = if facts.agents.of[at].is_some() { Relation::Parent } else { Relation::Child };
        // A client's own span has the response's id, which the framework's span for the same call may lack.
        let usage = usage.filter(|_| call.response_id.is_none() || side == Relation::Child);
        for (evidence, hash) in [(Evidence::ResponseId, call.response_id), (Evidence::Usage, usage)] {
            leads.extend(
                hash.map(|hash| Lead::new(facts, at, evidence, side, hash, detail).seeking(hash, REACH, REACH)),
            );
        }
    }
}

/// False for a call that cannot be the twin of any of these, because one emitter describes them all.
pub(crate) fn may_match(leads: &[Lead]) -> impl Fn(&Clue) -> bool + use<> {
    let mut emitters = leads.iter().map(|lead| &lead.clue).filter(|clue| is_call(clue)).map(emitter);
    let only = emitters.next().filter(|first| emitters.all(|other| other == *first));
    move |clue| !is_call(clue) || only != Some(emitter(clue))
}

fn is_call(clue: &Clue) -> bool {
    matches!(clue.evidence, Evidence::ResponseId | Evidence::Usage)
}

pub(super) fn follow(facts: &mut Facts, leads: &[Lead], peers: &Peers, links: &mut Vec<Link>) {
    // A call cannot be filled in from another trace, so one that has usage comes first.
    let precedence = |clue: &Clue| (usage(clue) == 0, clue.side, clue.trace_id);
    for lead in leads.iter().filter(|lead| is_call(&lead.clue)) {
        let own = &lead.clue;
        let twins = || peers.near(lead).filter(|other| are_twins(own, other));
        match twins().min_by_key(|other| precedence(other)).filter(|other| precedence(other) < precedence(own)) {
            Some(owner) => {
                let entry = facts.calls.partition_point(|entry| entry.span < lead.span);
                facts.calls[entry].standing =
                    Standing::Twin(SpanRef { trace_id: owner.trace_id, span_id: owner.span_id });
                links.push(lead.link(owner, Relation::Parent, false));
            }
            None => links.extend(twins().map(|twin| lead.link(twin, Relation::Child, false))),
        }
    }
}

fn are_twins(a: &Clue, b: &Clue) -> bool {
    let same_usage = usage(a) != 0 && usage(a) == usage(b);
    let both_in_agents = a.side == Relation::Parent && b.side == Relation::Parent;
    emitter(a) != emitter(b)
        && match a.evidence {
            Evidence::ResponseId => (a.start <= b.end && b.start <= a.end) || (same_usage && !both_in_agents),
            _ => coincide((a.start, a.end), (b.start, b.end)),
        }
}
