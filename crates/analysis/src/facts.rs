//! All that a run's own spans say, before it is put into the model's types.

use hopscope_model::{Hints, Money, Span, SpanKind, Spend, Text, TraceId};

use crate::agents::Agents;
use crate::calls::{self, Entry};
use crate::hops::{self, Hops, Pass, Transfer};
use crate::prices::PriceList;
use crate::status::Root;
use crate::tools::{self, ToolUse};
use crate::tree::Tree;

pub(crate) struct Facts {
    pub trace_id: TraceId,
    pub tree: Tree,
    pub root: Root,
    pub agents: Agents,
    pub calls: Vec<Entry>,
    pub tools: Vec<ToolUse>,
    pub passes: Vec<Pass>,
    pub transfers: Vec<Transfer>,
    /// By invocation. Empty until [`Facts::price`].
    pub spend: Vec<InvocationSpend>,
    pub workflow: Text,
    /// No span that is still to come will rename the workflow.
    pub workflow_is_final: bool,
    pub thread: Option<Text>,
    pub query: Option<Text>,
    pub stated: StatedTotals,
    pub is_agentic: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct InvocationSpend {
    pub own: Spend,
    pub inclusive: Spend,
}

/// Totals that the sender gives for a run whose spans are abridged.
pub(crate) struct StatedTotals {
    pub tokens: Option<u64>,
    pub cost: Option<Money>,
}

impl Facts {
    pub fn gather(trace_id: TraceId, spans: Vec<Span>) -> Option<Self> {
        let mut tree = Tree::build(spans)?;
        let agents = Agents::find(&mut tree);
        let calls = calls::count(trace_id, &mut tree, &agents);
        let tools = tools::find(&tree, &agents);
        let Hops { passes, transfers } = hops::find(&tree, &agents);
        let root = Root::of(&tree);

        let named = named_workflow(&tree, &agents);
        let has_root = matches!(root, Root::True(_));
        let top_agent = agents.first().map(|first| agents.name(first));
        let root_name = &tree.spans[if let Root::True(root) = root { root } else { 0 }].name;
        let is_request = |kind| !matches!(kind, SpanKind::Tool | SpanKind::Retriever | SpanKind::Embedding);
        let stated = StatedTotals {
            tokens: tree.extras().find_map(|(_, extras)| extras.stated_tokens),
            cost: tree.extras().find_map(|(_, extras)| extras.stated_cost),
        };
        Some(Self {
            workflow: named.or(top_agent).unwrap_or(root_name).clone(),
            workflow_is_final: has_root
                || tree.spans.iter().any(|span| span.kind != SpanKind::Workflow && span.workflow.is_some()),
            thread: tree.topmost(|_, span| span.thread.clone()),
            query: tree.spans.iter().filter(|span| is_request(span.kind)).find_map(|span| span.task.clone()),
            stated,
            is_agentic: tree.nodes.iter().any(|node| node.kind != SpanKind::Step)
                || calls::counted(&calls).next().is_some(),
            spend: Vec::new(),
            trace_id,
            tree,
            root,
            agents,
            calls,
            tools,
            passes,
            transfers,
        })
    }

    /// Prices the counted calls, and charges each to its invocation.
    pub fn price(&mut self, prices: &PriceList) {
        calls::price(&self.tree, &mut self.calls, prices);
        self.spend = vec![InvocationSpend::default(); self.agents.invocations.len()];
        for entry in calls::counted(&self.calls) {
            if let Some(invocation) = self.agents.of[entry.span] {
                self.spend[invocation].own += entry.spend(&self.tree);
            }
        }
        for (at, invocation) in self.agents.invocations.iter().enumerate().rev() {
            let InvocationSpend { own, inclusive } = &mut self.spend[at];
            *inclusive += *own;
            let inclusive = *inclusive;
            if let Some(parent) = invocation.parent {
                self.spend[parent].inclusive += inclusive;
            }
        }
    }

    pub fn is_pause(&self, span: usize) -> bool {
        self.tree.has(span, Hints::HUMAN_PAUSE)
    }
}

/// A workflow that an agent runs as one of its steps does not name the run.
fn named_workflow<'a>(tree: &'a Tree, agents: &Agents) -> Option<&'a Text> {
    tree.topmost(|at, span| match tree.nodes[at].kind {
        SpanKind::Workflow if agents.of[at].is_some() => None,
        SpanKind::Workflow => span.workflow.as_ref().or(Some(&span.name)),
        _ => span.workflow.as_ref(),
    })
}
