//! Runs, agents, steps, tools and model calls.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;
use std::thread;

use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanBuilder, SpanKind, TraceContextExt};
use opentelemetry::{Context, Key, KeyValue, Value, global};
use serde::Serialize;

use crate::budget::OWN_BUDGET;
use crate::frame::{AGENT_NAME, Frame};
use crate::span::{Bodies, failure};
use crate::{Budget, Error, Handoff, Span, brake};

/// The kinds of [`Scope`], which decide its options.
#[allow(missing_docs)]
pub mod kind {
    pub enum Run {}
    pub enum Agent {}
    pub enum Step {}
    pub enum Tool {}
    pub enum Llm {}

    /// A run or an agent.
    pub trait Budgeted {}
    impl Budgeted for Run {}
    impl Budgeted for Agent {}
}

/// One request from start to finish. `name` is its workflow.
pub fn run(name: &str) -> Scope<kind::Run> {
    let mut scope = Scope::operation("invoke_workflow", "gen_ai.workflow.name", name, Bodies::Message);
    scope.role = Role::Run;
    scope
}

/// One invocation of an agent.
pub fn agent(name: &str) -> Scope<kind::Agent> {
    let mut scope = Scope::operation("invoke_agent", AGENT_NAME, name, Bodies::Message);
    scope.role = Role::Agent(name.into());
    scope
}

/// Any other work, such as an orchestrator's choice: see [`Span::decide`].
pub fn step(name: &str) -> Scope<kind::Step> {
    Scope::new(name.to_owned(), Bodies::Value)
}

/// One call of a tool. The server finds loops by comparing input and output, so record both.
pub fn tool(name: &str) -> Scope<kind::Tool> {
    Scope::operation("execute_tool", "gen_ai.tool.name", name, Bodies::Tool)
}

/// One request to a model. Report its tokens with [`Span::usage`].
pub fn llm(model: &str) -> Scope<kind::Llm> {
    let mut scope = Scope::operation("chat", "gen_ai.request.model", model, Bodies::Conversation);
    scope.span_kind = SpanKind::Client;
    scope
}

/// Work about to start. Its parent is the scope in which it was made, wherever it later runs.
#[must_use = "nothing is recorded until `scope` or `scope_async` is called"]
pub struct Scope<K> {
    title: String,
    role: Role,
    span_kind: SpanKind,
    bodies: Bodies,
    parent: Context,
    attributes: Vec<KeyValue>,
    budget: Option<Budget>,
    thread: Option<Arc<str>>,
    kind: PhantomData<K>,
}

enum Role {
    Run,
    Agent(Arc<str>),
    Other,
}

impl<K> Scope<K> {
    /// What it is given: a request, a tool's arguments, or for a model call a prompt or a list of messages.
    pub fn input(mut self, value: &(impl Serialize + ?Sized)) -> Self {
        self.attributes.extend(self.bodies.input(value));
        self
    }

    /// Any other attribute.
    pub fn attribute(mut self, key: impl Into<Key>, value: impl Into<Value>) -> Self {
        self.attributes.push(KeyValue::new(key, value));
        self
    }

    /// Does the work, and records an `Err` or a panic as its failure. If the brake is on, `work` is not called.
    pub fn scope<T, E>(self, work: impl FnOnce(Span) -> Result<T, E>) -> Result<T, E>
    where
        E: From<Error> + Display,
    {
        let open = self.start()?;
        let _current = open.0.context.clone().attach();
        work(open.0.clone()).inspect_err(|error| open.fail(error))
    }

    /// [`Scope::scope`] for async work. Dropping the future ends the span.
    pub async fn scope_async<T, E, F>(self, work: impl FnOnce(Span) -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        E: From<Error> + Display,
    {
        let open = self.start()?;
        let span = open.0.clone();
        let outcome = async move { work(span).await }.with_context(open.0.context.clone()).await;
        outcome.inspect_err(|error| open.fail(error))
    }

    fn new(title: String, bodies: Bodies) -> Self {
        Self {
            title,
            role: Role::Other,
            span_kind: SpanKind::Internal,
            bodies,
            parent: Context::current(),
            attributes: Vec::new(),
            budget: None,
            thread: None,
            kind: PhantomData,
        }
    }

    fn operation(operation: &'static str, name_key: &'static str, name: &str, bodies: Bodies) -> Self {
        Self::new(format!("{operation} {name}"), bodies)
            .attribute("gen_ai.operation.name", operation)
            .attribute(name_key, name.to_owned())
    }

    fn start(mut self) -> Result<Open, Error> {
        brake::check(&self.parent)?;
        if let Some(frame) = self.frame() {
            self.parent = frame.set_in(&self.parent);
        }
        self.attributes.extend(self.budget.unwrap_or_default().attributes(OWN_BUDGET));
        let span = SpanBuilder::from_name(self.title)
            .with_kind(self.span_kind)
            .with_attributes(self.attributes)
            .start_with_context(&global::tracer("hopscope"), &self.parent);
        Ok(Open(Span { context: self.parent.with_span(span), bodies: self.bodies }))
    }

    /// What it passes down, if that differs from its parent's.
    fn frame(&self) -> Option<Frame> {
        let none = Frame::default();
        let inherited = Frame::of(&self.parent);
        let outer = inherited.map_or(&none, |frame| frame);
        let (agent, run_budget, agent_budget) = match &self.role {
            Role::Run => (outer.agent.clone(), self.budget.unwrap_or(outer.run_budget), outer.agent_budget),
            Role::Agent(name) => (Some(Arc::clone(name)), outer.run_budget, self.budget.unwrap_or_default()),
            Role::Other => return inherited.is_none().then_some(none),
        };
        let thread = self.thread.clone().or_else(|| outer.thread.clone());
        Some(Frame { agent, thread, hops: outer.hops, run_budget, agent_budget, ..Frame::default() })
    }
}

impl<K: kind::Budgeted> Scope<K> {
    /// Its limits. One that is negative, not a number or beyond 2^53 counts as no limit.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.budget = Some(budget.within_range());
        self
    }

    /// The conversation that it belongs to.
    pub fn thread(mut self, id: &str) -> Self {
        self.thread = Some(id.into());
        self
    }
}

impl Scope<kind::Run> {
    /// Who asked.
    pub fn user(self, id: &str) -> Self {
        self.attribute("user.id", id.to_owned())
    }
}

impl Scope<kind::Agent> {
    /// Continues the sender's run.
    pub fn handoff(mut self, envelope: &Handoff) -> Self {
        self.parent = envelope.context();
        self.span_kind = SpanKind::Consumer;
        self.attributes.extend(envelope.sender().map(|name| KeyValue::new("hopscope.handoff.from", name.to_owned())));
        self
    }
}

impl Scope<kind::Tool> {
    /// The id that the model gave this call.
    pub fn call_id(self, id: &str) -> Self {
        self.attribute("gen_ai.tool.call.id", id.to_owned())
    }
}

impl Scope<kind::Llm> {
    /// In OpenTelemetry's spelling, such as `openai` or `aws.bedrock`.
    pub fn provider(self, name: &str) -> Self {
        self.attribute("gen_ai.provider.name", name.to_owned())
    }
}

/// Ends the span, even if a task that it spawned still holds the context.
struct Open(Span);

impl Open {
    fn fail(&self, error: impl Display) {
        self.0.context.span().set_status(failure(error));
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if thread::panicking() {
            self.fail("panicked");
        }
        self.0.context.span().end();
    }
}
