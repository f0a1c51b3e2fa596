//! A decoded request, on its way to being packed.

use std::ops::Range;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use hopscope_model::TraceId;

use crate::storage::{Cuts, Flags};

/// The spans or log records of one request: redacted, normalised and cut into pieces.
#[derive(Default)]
pub struct Batch {
    pub(crate) items: Vec<Item>,
    pub(crate) sources: Vec<Source>,
    /// The particulars and the template of each item.
    pub(crate) spans: Vec<u8>,
    pub(crate) cuts: Cuts,
    rejections: Vec<Rejection>,
}

/// The fields of a `ResourceSpans` and of a `ScopeSpans` besides their lists, still encoded.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Source {
    pub resource: Bytes,
    pub scope: Bytes,
}

/// One span or log record. Its ranges point into the batch.
pub(crate) struct Item {
    pub trace_id: TraceId,
    pub digest: u64,
    pub source: usize,
    pub flags: Flags,
    /// The hashes of its workflow, agent, tool and model names, or 0.
    pub names: [u64; 4],
    pub raw: Bytes,
    pub particulars: Range<usize>,
    pub template: Range<usize>,
    pub skeleton: Range<usize>,
    pub recipe: Range<usize>,
    pub pieces: Range<usize>,
}

/// Spans or log records that were refused for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// A label for metrics.
    pub reason: &'static str,
    pub count: u64,
    /// What was wrong with the first of them.
    pub message: String,
}

impl Batch {
    /// How many spans or log records it holds.
    pub fn accepted(&self) -> usize {
        self.items.len()
    }

    pub fn rejections(&self) -> &[Rejection] {
        &self.rejections
    }

    /// Each run once.
    pub fn runs(&self) -> impl Iterator<Item = TraceId> {
        let mut seen = HashSet::default();
        self.items.iter().map(|item| item.trace_id).filter(move |run| seen.insert(*run))
    }

    /// Keeps the runs for which `keep`, called once with each and its number of spans, says so.
    pub fn retain_runs(&mut self, mut keep: impl FnMut(TraceId, usize) -> bool) {
        let mut sizes = HashMap::<TraceId, usize>::default();
        for item in &self.items {
            *sizes.entry(item.trace_id).or_default() += 1;
        }
        let refused: HashSet<_> = self.runs().filter(|run| !keep(*run, sizes[run])).collect();
        if !refused.is_empty() {
            self.items.retain(|item| !refused.contains(&item.trace_id));
        }
    }

    /// Keeps the spans for which `keep` says so of the hash of each workflow, agent, tool and model name.
    pub fn retain_names(&mut self, mut keep: impl FnMut(u64) -> bool) {
        self.items.retain(|item| item.names.iter().all(|name| *name == 0 || keep(*name)));
    }

    /// The memory that it takes besides the request's own bytes.
    pub fn footprint(&self) -> usize {
        let Cuts { skeletons, recipes, pieces } = &self.cuts;
        let lists = size_of_val(&self.items[..]) + size_of_val(&self.sources[..]) + size_of_val(&pieces[..]);
        lists + self.spans.len() + skeletons.len() + recipes.len()
    }

    pub(crate) fn reject(&mut self, reason: &'static str, count: usize, message: &impl ToString) {
        match self.rejections.iter_mut().find(|rejection| rejection.reason == reason) {
            _ if count == 0 => {}
            Some(rejection) => rejection.count += count as u64,
            None => self.rejections.push(Rejection { reason, count: count as u64, message: message.to_string() }),
        }
    }
}
