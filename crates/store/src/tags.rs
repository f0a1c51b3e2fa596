//! Hashes that stand for what a run has, so that every test of equality is one kind of look-up.

use hopscope_model::filter::{Test, model_spellings};
use hopscope_model::{RunRecord, RunStatus, SymptomKind, stable_hash_after};

/// Its lowest bit says whether it is selective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tag(pub i64);

/// The numbers are stored, as the seeds of hashes.
#[derive(Clone, Copy)]
enum Kind {
    Agent = 1,
    Tool = 2,
    Model = 3,
    User = 4,
    Thread = 5,
    Status = 6,
    Finding = 7,
    Attribute = 8,
    Pinned = 9,
    Symptom = 10,
    Threaded = 11,
    Workflow = 12,
}

impl Tag {
    /// The tag of the runs that pass `test`, if there is one.
    pub fn of(test: &Test) -> Option<Self> {
        Some(match test {
            Test::Workflow(name) => Self::new(Kind::Workflow, name),
            Test::Agent(name) => Self::new(Kind::Agent, name),
            Test::Tool(name) => Self::new(Kind::Tool, name),
            Test::Model(name) => Self::new(Kind::Model, &name.to_lowercase()),
            Test::User(user) => Self::new(Kind::User, user),
            Test::Thread(thread) => Self::new(Kind::Thread, thread),
            Test::Status(status) => Self::status(*status),
            Test::Finding(kind) => Self::new(Kind::Finding, kind.as_str()),
            Test::Attribute { key, value } => Self::new(Kind::Attribute, key).with(value.as_bytes()),
            Test::Pinned => Self::new(Kind::Pinned, ""),
            _ => return None,
        })
    }

    /// On every run that belongs to a conversation.
    pub fn threaded() -> Self {
        Self::new(Kind::Threaded, "")
    }

    pub fn symptom(kind: SymptomKind, subject: &str) -> Self {
        Self::new(Kind::Symptom, subject).with(&[kind as u8])
    }

    /// All of a run's tags, in order.
    pub fn all(record: &RunRecord) -> Vec<Self> {
        let (run, summary) = (&record.run, &record.run.summary);
        let mut tags = Vec::with_capacity(32);
        tags.extend([Self::new(Kind::Workflow, &summary.workflow), Self::status(summary.status)]);
        tags.extend(summary.agent_names.iter().map(|name| Self::new(Kind::Agent, name)));
        tags.extend(run.tools.iter().map(|tool| Self::new(Kind::Tool, &tool.name)));
        tags.extend(summary.user.iter().map(|user| Self::new(Kind::User, user)));
        tags.extend(summary.thread.iter().flat_map(|thread| [Self::new(Kind::Thread, thread), Self::threaded()]));
        tags.extend(summary.finding_kinds.iter().map(|kind| Self::new(Kind::Finding, kind.as_str())));
        tags.extend(
            summary.attributes.iter().map(|(key, value)| Self::new(Kind::Attribute, key).with(value.as_bytes())),
        );
        tags.extend(summary.pinned.then(|| Self::new(Kind::Pinned, "")));
        tags.extend(record.symptoms.iter().map(|symptom| Self::symptom(symptom.kind, &symptom.subject)));
        let mut models: Vec<_> = run.spans.iter().filter_map(|span| span.call.as_ref()?.model.as_ref()).collect();
        models.sort_unstable();
        models.dedup();
        for model in models {
            tags.extend(model_spellings(&model.to_lowercase()).map(|name| Self::new(Kind::Model, name)));
        }
        tags.sort_unstable();
        tags.dedup();
        tags
    }

    /// Whether it is likely to be on few enough runs for an index to pay.
    pub fn is_selective(self) -> bool {
        self.0 & 1 == 1
    }

    fn status(status: RunStatus) -> Self {
        Self::seed(Kind::Status, status != RunStatus::Ok).with(status.as_str().as_bytes())
    }

    fn new(kind: Kind, text: &str) -> Self {
        Self::seed(kind, !matches!(kind, Kind::Agent | Kind::Tool | Kind::Model)).with(text.as_bytes())
    }

    fn seed(kind: Kind, selective: bool) -> Self {
        Self((kind as i64) << 1 | i64::from(selective))
    }

    fn with(self, more: &[u8]) -> Self {
        Self(stable_hash_after(self.0.cast_unsigned(), more).cast_signed() & !1 | self.0 & 1)
    }
}
