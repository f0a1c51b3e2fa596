//! Whether a run has its root, and how long to wait for more spans.

use hopscope_model::{Hints, Nanos, RunStatus, SpanKind};

use crate::tree::Tree;
use crate::{Context, FindingSettings};

#[derive(Clone, Copy)]
pub(crate) enum Root {
    /// It has no parent.
    True(usize),
    /// Its parent is in a process that sends nothing here.
    Entry(usize),
    /// An agent whose parent is in the same process, and so is probably still running.
    Doubtful(usize),
    Missing,
}

pub(crate) struct Progress {
    pub status: RunStatus,
    pub settled: bool,
    pub settles_after: Nanos,
    /// The span that is taken as the root by now.
    pub root: Option<usize>,
}

impl Root {
    pub fn of(tree: &Tree) -> Self {
        let failed_first = |&top: &usize| !tree.failed(top);
        if let Some(root) = tree.tops().filter(|&top| tree.missing_ancestor(top).is_none()).min_by_key(failed_first) {
            return Self::True(root);
        }
        let is_entry = |top| tree.has(top, Hints::REMOTE_PARENT | Hints::SERVER | Hints::CONSUMER);
        let alone = tree.nodes[0].after == tree.len();
        match tree.nodes[0].kind {
            _ if tree.tops().all(is_entry) => Self::Entry(tree.tops().min_by_key(failed_first).unwrap_or(0)),
            SpanKind::Agent if alone && tree.has(0, Hints::LOCAL_PARENT) => Self::Doubtful(0),
            SpanKind::Agent | SpanKind::Workflow if alone => Self::Entry(0),
            _ => Self::Missing,
        }
    }

    /// Whether no span is expected above the top of `at`.
    pub fn covers(self, tree: &Tree, at: usize) -> bool {
        matches!(self, Self::Entry(_)) || tree.missing_ancestor(at).is_none()
    }

    pub fn progress(self, tree: &Tree, settings: &FindingSettings, context: &Context) -> Progress {
        let patient = matches!(self, Self::Doubtful(_) | Self::Missing) && !context.imported;
        let settles_after = if patient { settings.long_wait() } else { settings.short_wait() };
        let settled = context.quiet >= settles_after;
        let root = match self {
            Self::True(root) => Some(root),
            Self::Entry(root) | Self::Doubtful(root) => settled.then_some(root),
            Self::Missing => None,
        };
        let status = match root {
            Some(root) if tree.failed(root) => RunStatus::Error,
            Some(_) => RunStatus::Ok,
            None if settled => RunStatus::Incomplete,
            None => RunStatus::Running,
        };
        Progress { status, settled, settles_after, root }
    }
}
