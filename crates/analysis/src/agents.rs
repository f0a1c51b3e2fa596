//! Which spans are agent invocations, and which invocation each span belongs to.

use foldhash::{HashMap, HashMapExt};
use hopscope_model::{Hints, Span, SpanId, SpanKind, Text, Timestamp, stable_hash};

use crate::tree::Tree;

/// One turn of one agent: usually a span and all below it, but some frameworks send only its steps.
pub(crate) struct Invocation {
    /// An index into [`Agents::names`].
    pub agent: usize,
    /// Its first span.
    pub head: usize,
    /// The invocation that it is nested in, which has a smaller index.
    pub parent: Option<usize>,
    /// The tool or handoff span that it hangs from.
    pub via: Option<usize>,
    pub start: Timestamp,
    pub end: Timestamp,
    pub failed: bool,
    /// No invocation above it is of the same agent.
    pub outermost: bool,
}

pub(crate) struct Agents {
    pub names: Vec<Text>,
    pub invocations: Vec<Invocation>,
    /// For each span, the invocation that it is or belongs to.
    pub of: Vec<Option<usize>>,
}

impl Agents {
    /// Also corrects the kinds of `tree`'s nodes: wrappers are no agents, and stand-ins are.
    pub fn find(tree: &mut Tree) -> Self {
        let mut claims = claims(tree);
        let contents = contents(tree, &mut claims);
        let agents = Self { names: Vec::new(), invocations: Vec::new(), of: Vec::with_capacity(tree.len()) };
        let mut finder = Finder {
            agents,
            claims,
            contents,
            via: Vec::with_capacity(tree.len()),
            numbers: HashMap::new(),
            open_until: Vec::new(),
            stepwise: HashMap::new(),
            headless: HashMap::new(),
            last_caller: HashMap::new(),
        };
        for at in 0..tree.len() {
            finder.place(tree, at);
        }
        finder.agents.mark_outermost();
        finder.agents
    }

    /// Lays the invocations out so that each is followed by those nested in it, and sweeps over them.
    fn mark_outermost(&mut self) {
        let invocations = &mut self.invocations;
        if invocations.iter().all(|invocation| invocation.parent.is_none()) {
            return;
        }
        let mut sizes = vec![1; invocations.len()];
        for (at, invocation) in invocations.iter().enumerate().rev() {
            invocation.parent.into_iter().for_each(|parent| sizes[parent] += sizes[at]);
        }
        let (mut order, mut free, mut free_outside) = (vec![0; sizes.len()], vec![0; sizes.len()], 0);
        for (at, invocation) in invocations.iter().enumerate() {
            let next = invocation.parent.map_or(&mut free_outside, |parent| &mut free[parent]);
            let place = std::mem::replace(next, *next + sizes[at]);
            (order[place], free[at]) = (at, place + 1);
        }
        let mut open_until = vec![0; self.names.len()];
        for (place, at) in order.into_iter().enumerate() {
            let until = &mut open_until[invocations[at].agent];
            invocations[at].outermost = *until <= place;
            *until = (*until).max(place + sizes[at]);
        }
    }

    pub fn name(&self, invocation: usize) -> &Text {
        &self.names[self.invocations[invocation].agent]
    }

    pub fn name_at(&self, span: usize) -> Option<&Text> {
        self.of[span].map(|invocation| self.name(invocation))
    }

    /// The earliest invocation that is nested in no other.
    pub fn first(&self) -> Option<usize> {
        let outer = (0..self.invocations.len()).filter(|&at| self.invocations[at].parent.is_none());
        outer.min_by_key(|&at| self.invocations[at].start)
    }
}

/// What an invocation was asked: as its own span says, else as its first model call does.
pub(crate) fn task_of<'a>(tree: &'a Tree, agents: &Agents, invocation: usize) -> Option<&'a Text> {
    let head = &tree.spans[agents.invocations[invocation].head];
    head.task.as_ref().or_else(|| tree.spans[first_call(tree, agents, invocation)?].task.as_ref())
}

pub(crate) fn first_call(tree: &Tree, agents: &Agents, invocation: usize) -> Option<usize> {
    const NEAR_THE_START: usize = 16;
    let mut near = (agents.invocations[invocation].head..tree.len()).take(NEAR_THE_START);
    near.find(|&at| agents.of[at] == Some(invocation) && tree.nodes[at].kind == SpanKind::Llm)
}

/// Equal for `Research Agent` and the `research_agent` of a tool named after it.
pub(crate) fn name_key(name: &str) -> u64 {
    let mut letters = String::with_capacity(name.len());
    letters.extend(name.chars().filter(|char| char.is_alphanumeric()).flat_map(char::to_lowercase));
    stable_hash(if letters.is_empty() { name } else { &letters })
}

#[derive(Clone, Copy, PartialEq)]
enum Claim {
    None,
    Explicit,
    /// The outermost span that names an agent, in a framework that has no agent spans.
    Implied,
}

/// The graph nodes below a span that call a model.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stages {
    #[default]
    None,
    /// All are named as this one is.
    One(usize),
    Several,
}

/// What lies at and below a span, short of the agents nested in it.
#[derive(Clone, Copy, Default)]
struct Contents {
    model: bool,
    tool: bool,
    handoff: bool,
    agents: u32,
    stages: Stages,
}

fn stated_name(span: &Span) -> &Text {
    span.agent.as_ref().unwrap_or(&span.name)
}

fn claims(tree: &Tree) -> Vec<Claim> {
    let mut claims = Vec::with_capacity(tree.len());
    let mut nearest: Vec<Option<usize>> = Vec::with_capacity(tree.len());
    for (at, span) in tree.spans.iter().enumerate() {
        let above = tree.nodes[at].parent.and_then(|parent| nearest[parent]);
        let claim = match &span.agent {
            _ if span.kind == SpanKind::Agent => Claim::Explicit,
            Some(name) if span.hints.contains(Hints::IMPLIES_AGENT) => {
                let known = above.is_some_and(|above| stated_name(&tree.spans[above]) == name);
                if known { Claim::None } else { Claim::Implied }
            }
            _ => Claim::None,
        };
        nearest.push(if claim == Claim::None { above } else { Some(at) });
        claims.push(claim);
    }
    claims
}

/// Also withdraws the claims of unnamed agents that only hold others.
fn contents(tree: &mut Tree, claims: &mut [Claim]) -> Vec<Contents> {
    let mut contents = vec![Contents::default(); tree.len()];
    for at in (0..tree.len()).rev() {
        let own = &mut contents[at];
        own.model |= tree.nodes[at].kind == SpanKind::Llm;
        own.tool |= tree.nodes[at].kind == SpanKind::Tool;
        own.handoff |= tree.nodes[at].kind == SpanKind::Handoff;
        let mut own = *own;
        let only_holds_agents = (own.agents > 0 && !own.model && !own.tool) || own.stages == Stages::Several;
        if claims[at] == Claim::Explicit && tree.has(at, Hints::UNNAMED_AGENT) && only_holds_agents {
            claims[at] = Claim::None;
            tree.nodes[at].kind = SpanKind::Workflow;
        }
        let Some(parent) = tree.nodes[at].parent else { continue };
        let outer = &mut contents[parent];
        if claims[at] != Claim::None {
            outer.agents += 1;
            continue;
        }
        if is_stage(tree, at, own) {
            own.stages = Stages::One(at);
        }
        outer.model |= own.model;
        outer.tool |= own.tool;
        outer.handoff |= own.handoff;
        outer.agents += own.agents;
        outer.stages = match (outer.stages, own.stages) {
            (Stages::None, stages) | (stages, Stages::None) => stages,
            (Stages::One(a), Stages::One(b)) if tree.spans[a].name == tree.spans[b].name => Stages::One(a),
            _ => Stages::Several,
        };
    }
    contents
}

/// A graph node that calls a model, and is not a team of such nodes.
fn is_stage(tree: &Tree, at: usize, contents: Contents) -> bool {
    tree.has(at, Hints::GRAPH_NODE) && contents.model && contents.stages != Stages::Several
}

/// The invocation that a span is in, and the missing span that it hangs from.
type Scope = (Option<usize>, Option<SpanId>);

struct Finder {
    agents: Agents,
    claims: Vec<Claim>,
    contents: Vec<Contents>,
    /// For each span, the nearest tool or handoff at or above it in its invocation.
    via: Vec<Option<usize>>,
    numbers: HashMap<Text, usize>,
    /// For each agent, the index at which its outermost span so far ends.
    open_until: Vec<usize>,
    /// By parent, the latest invocation among its children, if later siblings may continue it.
    stepwise: HashMap<Option<SpanId>, usize>,
    /// By scope and agent, the invocations known only from the calls that name them.
    headless: HashMap<(Scope, usize), usize>,
    /// By scope, which of those made the latest call.
    last_caller: HashMap<Scope, usize>,
}

impl Finder {
    fn place(&mut self, tree: &mut Tree, at: usize) {
        let (kind, parent) = (tree.nodes[at].kind, tree.nodes[at].parent);
        let above = parent.and_then(|parent| self.agents.of[parent]);
        let via = parent.and_then(|parent| self.via[parent]);
        let passes_work = matches!(kind, SpanKind::Tool | SpanKind::Handoff).then_some(at);
        let span = &tree.spans[at];

        let own = if self.claims[at] == Claim::Explicit {
            let repeated = above.filter(|&above| via.is_none() && self.merely_wraps(above, stated_name(span)));
            Some(repeated.unwrap_or_else(|| {
                self.stepwise.remove(&span.parent);
                self.begin(tree, at, stated_name(span), above, via)
            }))
        } else if self.claims[at] == Claim::Implied {
            Some(self.step(tree, at, stated_name(span), above, via))
        } else if self.is_graph_agent(tree, at, above, via) {
            Some(self.step(tree, at, &span.name, above, via))
        } else {
            self.adopt(tree, at).or_else(|| self.named_by_calls(tree, at, above))
        };

        self.agents.of.push(own.or(above));
        self.via.push(passes_work.or(via.filter(|_| own.is_none())));
        let Some(own) = own else { return };
        let (invocation, node) = (&mut self.agents.invocations[own], &mut tree.nodes[at]);
        let stands_in = kind == SpanKind::Step && self.contents[at].model;
        if stands_in {
            node.kind = SpanKind::Agent;
        }
        invocation.end = invocation.end.max(node.end);
        invocation.failed |= node.kind == SpanKind::Agent && tree.spans[at].error.is_some();
        self.open_until[invocation.agent] = self.open_until[invocation.agent].max(node.after);
    }

    /// Two instrumentations, or a client and a server, each gave the same invocation a span.
    fn merely_wraps(&self, outer: usize, name: &Text) -> bool {
        let contents = self.contents[self.agents.invocations[outer].head];
        self.agents.name(outer) == name && contents.agents == 1 && !contents.model && !contents.tool
    }

    /// Inside an agent, the one node that calls the model is that agent's own step.
    fn is_graph_agent(&self, tree: &Tree, at: usize, above: Option<usize>, via: Option<usize>) -> bool {
        let stands_alone = |above: usize| {
            let among_others = self.contents[self.agents.invocations[above].head].stages == Stages::Several;
            tree.spans[at].agent.is_none() && (via.is_some() || among_others) && {
                *self.agents.name(above) != tree.spans[at].name
            }
        };
        is_stage(tree, at, self.contents[at]) && above.is_none_or(stands_alone)
    }

    /// A span that stands in for an agent is a whole turn if it both asks the model and acts.
    /// Otherwise it is a step, and the steps of one agent that follow each other are one turn.
    fn step(&mut self, tree: &Tree, at: usize, name: &Text, above: Option<usize>, via: Option<usize>) -> usize {
        let (contents, siblings) = (self.contents[at], tree.spans[at].parent);
        let whole = contents.model && (contents.tool || contents.handoff);
        let continued = self.stepwise.remove(&siblings).filter(|&last| {
            let parallel = contents.model && tree.nodes[at].start < self.agents.invocations[last].end;
            self.agents.name(last) == name && !whole && !parallel
        });
        let invocation = continued.unwrap_or_else(|| self.begin(tree, at, name, above, via));
        if !whole {
            self.stepwise.insert(siblings, invocation);
        }
        invocation
    }

    /// Tools that run beside an agent's steps, and name no agent, are that agent's.
    fn adopt(&self, tree: &Tree, at: usize) -> Option<usize> {
        let contents = self.contents[at];
        let acts = (contents.tool || contents.handoff) && !contents.model;
        let last = *self.stepwise.get(&tree.spans[at].parent).filter(|_| acts)?;
        tree.spans[at].agent.as_ref().is_none_or(|name| name == self.agents.name(last)).then_some(last)
    }

    /// An agent whose own span has yet to arrive, or never will, is known from the calls that name it.
    /// A tool that names none goes with the model call before it.
    fn named_by_calls(&mut self, tree: &Tree, at: usize, above: Option<usize>) -> Option<usize> {
        let kind = tree.nodes[at].kind;
        if matches!(kind, SpanKind::Step | SpanKind::Workflow) {
            return None;
        }
        let scope = (above, tree.missing_ancestor(at));
        let Some(name) = &tree.spans[at].agent else {
            if kind == SpanKind::Llm {
                self.last_caller.remove(&scope);
            }
            return self
                .last_caller
                .get(&scope)
                .copied()
                .filter(|_| matches!(kind, SpanKind::Tool | SpanKind::Retriever));
        };
        if above.is_some_and(|above| !self.is_another_agent(tree, at, name, above)) {
            self.last_caller.remove(&scope);
            return None;
        }
        let key = (scope, self.number(name));
        // Inside an agent, a tool that names another may be about to call it.
        let may_begin = above.is_none() || kind == SpanKind::Llm;
        let known = self.headless.get(&key).copied();
        let invocation = known.or_else(|| may_begin.then(|| self.begin(tree, at, name, above, None)))?;
        self.headless.insert(key, invocation);
        self.last_caller.insert(scope, invocation);
        Some(invocation)
    }

    /// Not if the name is another spelling of the enclosing agent's, or was inherited from one further out.
    fn is_another_agent(&self, tree: &Tree, at: usize, name: &Text, above: usize) -> bool {
        let outer = &tree.spans[self.agents.invocations[above].head].agent;
        outer.as_ref().is_some_and(|outer| outer != name && name_key(outer) != name_key(name))
            && self.numbers.get(name).is_none_or(|&agent| self.open_until[agent] <= at)
    }

    fn begin(&mut self, tree: &Tree, head: usize, name: &Text, parent: Option<usize>, via: Option<usize>) -> usize {
        let (agent, node) = (self.number(name), &tree.nodes[head]);
        let (start, end) = (node.start, node.end);
        // A receiver hangs from its handoff span. If the sender does not wait for it, it takes the sender's place.
        let handed = via.is_some_and(|via| tree.nodes[via].kind == SpanKind::Handoff);
        let sender = parent.map(|it| &self.agents.invocations[it]).filter(|sender| handed && sender.end < end);
        let parent = sender.map_or(parent, |sender| sender.parent);
        self.agents.invocations.push(Invocation {
            agent,
            head,
            parent,
            via,
            start,
            end,
            failed: false,
            outermost: true,
        });
        self.agents.invocations.len() - 1
    }

    fn number(&mut self, name: &Text) -> usize {
        *self.numbers.entry(name.clone()).or_insert_with(|| {
            self.agents.names.push(name.clone());
            self.open_until.push(0);
            self.agents.names.len() - 1
        })
    }
}
