//! Handoff spans, matched with the invocations that sent and received them.

use foldhash::{HashMap, HashMapExt};
use hopscope_model::{Handoff, Nanos, SpanKind, Text, Timestamp};

use crate::agents::{Agents, name_key};
use crate::tree::Tree;

/// JavaScript rounds start times down to the millisecond.
const ROUNDING: Nanos = Nanos::millis(1);
/// How many invocations in order of start are tried, where no name narrows them down.
const LOOK_AROUND: usize = 32;

/// One piece of work handed over, in one or more attempts.
pub(crate) struct Transfer {
    /// Spans in order of time; never empty. All but the last were invalid or failed.
    pub attempts: Vec<usize>,
    pub from: Option<Text>,
    pub to: Option<Text>,
    pub sender: Option<usize>,
    pub receiver: Option<usize>,
}

impl Transfer {
    pub fn last(&self) -> usize {
        self.attempts[self.attempts.len() - 1]
    }
}

pub(crate) fn is_invalid(tree: &Tree, at: usize) -> bool {
    tree.spans[at].handoff.as_ref().is_some_and(|it| it.valid == Some(false) || it.schema_error.is_some())
}

pub(super) fn find(tree: &Tree, agents: &Agents) -> Vec<Transfer> {
    if tree.spans.iter().all(|span| span.kind != SpanKind::Handoff && span.handoff.is_none()) {
        return Vec::new();
    }
    let roster = Roster::new(agents);
    let mut spans: Vec<_> = (0..tree.len()).filter(|&at| tree.nodes[at].kind == SpanKind::Handoff).collect();
    spans.sort_by_key(|&at| tree.nodes[at].start);

    let mut transfers: Vec<Transfer> = Vec::new();
    // The latest transfer between two names.
    let mut latest: HashMap<(Option<u64>, Option<u64>), usize> = HashMap::new();
    for at in spans {
        let start = tree.nodes[at].start;
        let mut transfer = roster.resolve(tree, at);
        let key = |name: &Option<Text>| name.as_deref().map(name_key);
        let ends = (key(&transfer.from), key(&transfer.to));
        if let Some(previous) = latest.get(&ends).map(|&previous| &mut transfers[previous]) {
            let last = previous.last();
            let waiting = previous.receiver.is_none_or(|to| agents.invocations[to].start + ROUNDING > start);
            let same_sender = previous.sender == transfer.sender;
            let sender_reran = transfer.sender.is_some_and(|it| agents.invocations[it].start >= tree.nodes[last].start);
            let refused = is_invalid(tree, last) || tree.failed(last);
            let numbered_retry = stated(tree, at).and_then(|it| it.attempt).is_some_and(|attempt| attempt > 1);
            if refused && (numbered_retry || (waiting && (same_sender || sender_reran))) {
                previous.attempts.push(at);
                (previous.sender, previous.receiver) = (transfer.sender, transfer.receiver);
                continue;
            }
            // Either a fan-out to one more worker of that name, or the same handoff reported twice.
            let taken = previous.receiver.filter(|_| same_sender && waiting && !roster.is_nested(tree, &transfer));
            if let Some(taken) = taken {
                transfer.receiver = roster.beside(taken);
                if transfer.receiver.is_none() && !is_invalid(tree, at) {
                    continue;
                }
            }
        }
        latest.insert(ends, transfers.len());
        transfers.push(transfer);
    }
    roster.add_announced(tree, &mut transfers);
    transfers
}

fn stated(tree: &Tree, at: usize) -> Option<&Handoff> {
    tree.spans[at].handoff.as_deref()
}

/// The invocations, ordered for looking up by name and time.
struct Roster<'a> {
    agents: &'a Agents,
    keys: Vec<u64>,
    by_name: Vec<(u64, Timestamp, usize)>,
    by_start: Vec<(Timestamp, usize)>,
}

impl<'a> Roster<'a> {
    fn new(agents: &'a Agents) -> Self {
        let keys: Vec<_> = agents.names.iter().map(|name| name_key(name)).collect();
        let invocations = || agents.invocations.iter().enumerate();
        let mut by_name: Vec<_> = invocations().map(|(at, it)| (keys[it.agent], it.start, at)).collect();
        let mut by_start: Vec<_> = invocations().map(|(at, it)| (it.start, at)).collect();
        by_name.sort_unstable();
        by_start.sort_unstable();
        Self { agents, keys, by_name, by_start }
    }

    fn key(&self, invocation: usize) -> u64 {
        self.keys[self.agents.invocations[invocation].agent]
    }

    fn resolve(&self, tree: &Tree, at: usize) -> Transfer {
        let (from, to) = stated(tree, at).map_or((None, None), |it| (it.from.as_ref(), it.to.as_ref()));
        let (start, inside) = (tree.nodes[at].start, self.agents.of[at]);
        let sender = match from.map(|name| name_key(name)) {
            Some(key) => inside.filter(|&it| self.key(it) == key).or_else(|| self.latest_named(key, start)),
            None => inside.or_else(|| self.latest(start)),
        };
        let to_key = to.map(|name| name_key(name));
        let fits = |it: &usize| Some(*it) != sender && to_key.is_none_or(|key| self.key(*it) == key);
        let first_below = self.agents.invocations.partition_point(|it| it.head <= at);
        let nested =
            Some(first_below).filter(|&it| self.agents.invocations.get(it).is_some_and(|it| it.via == Some(at)));
        // A receiver may open its own span first, and note the handoff inside it.
        let around = inside.filter(|_| from.is_some() && to.is_some());
        let receiver = nested.filter(fits).or(around.filter(fits)).or_else(|| match to_key {
            Some(key) => {
                let first = self.by_name.partition_point(|it| (it.0, it.1) < (key, start - ROUNDING));
                self.by_name[first..].iter().take(2).map(|it| it.2).find(fits)
            }
            None => {
                let first = self.by_start.partition_point(|it| it.0 < start - ROUNDING);
                self.by_start[first..].iter().take(2).map(|it| it.1).find(fits)
            }
        });
        let name = |invocation: Option<usize>, stated| invocation.map(|it| self.agents.name(it)).or(stated).cloned();
        Transfer { attempts: vec![at], from: name(sender, from), to: name(receiver, to), sender, receiver }
    }

    fn is_nested(&self, tree: &Tree, transfer: &Transfer) -> bool {
        transfer.receiver.is_some_and(|to| tree.holds(transfer.last(), self.agents.invocations[to].head))
    }

    /// Of those that had started by `time`, the one that finished last before it, else the latest.
    fn latest_named(&self, key: u64, time: Timestamp) -> Option<usize> {
        let started = &self.by_name[..self.by_name.partition_point(|it| (it.0, it.1) <= (key, time))];
        self.most_recent(started.iter().rev().take_while(|it| it.0 == key).map(|it| it.2), time)
    }

    fn latest(&self, time: Timestamp) -> Option<usize> {
        let started = &self.by_start[..self.by_start.partition_point(|it| it.0 < time)];
        self.most_recent(started.iter().rev().map(|it| it.1), time)
    }

    fn most_recent(&self, latest_first: impl Iterator<Item = usize>, time: Timestamp) -> Option<usize> {
        latest_first.take(LOOK_AROUND).max_by_key(|&at| {
            let invocation = &self.agents.invocations[at];
            (if invocation.end <= time + ROUNDING { invocation.end } else { invocation.start }, at)
        })
    }

    /// The next invocation of the same agent, if it ran at the same time.
    fn beside(&self, at: usize) -> Option<usize> {
        let (key, invocation) = (self.key(at), &self.agents.invocations[at]);
        let next = self.by_name.get(self.by_name.partition_point(|&it| it <= (key, invocation.start, at)))?;
        (next.0 == key && next.1 < invocation.end).then_some(next.2)
    }

    /// Adds the handoffs that only the receiver's own span tells of.
    fn add_announced(&self, tree: &Tree, transfers: &mut Vec<Transfer>) {
        let mut received = vec![false; self.agents.invocations.len()];
        transfers.iter().filter_map(|transfer| transfer.receiver).for_each(|to| received[to] = true);
        for (at, invocation) in self.agents.invocations.iter().enumerate().filter(|&(at, _)| !received[at]) {
            let head = invocation.head;
            let Some(handoff) = stated(tree, head).filter(|_| tree.nodes[head].kind != SpanKind::Handoff) else {
                continue;
            };
            let named = handoff.from.as_ref().and_then(|name| self.latest_named(name_key(name), invocation.start));
            if handoff.from.is_some() || is_invalid(tree, head) {
                let sender = named.filter(|&sender| sender != at);
                let from = sender.map(|it| self.agents.name(it)).or(handoff.from.as_ref()).cloned();
                let to = Some(self.agents.name(at).clone());
                transfers.push(Transfer { attempts: vec![head], from, to, sender, receiver: Some(at) });
            }
        }
    }
}
