//! How alerts are stored. All documents share one collection, so that an alert, the note that it was
//! raised and its place in each outbox are written together.

use std::collections::BTreeSet;
use std::fmt::Display;

use foldhash::HashMap;
use hopscope_model::TraceId;
use hopscope_store::{Document, KeyRange, Result};
use parking_lot::MutexGuard;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::alert::Alert;
use super::delivery::{News, Notice};
use super::silence::{self, Silence};
use crate::app::App;
use crate::clock;
use crate::project::{Project, document, read_document};

pub const COLLECTION: &str = "alerts";
/// Then the alert's id.
pub const ALERTS: &str = "alert/";
/// Then a trace id: what the run has alerted for.
pub const RUNS: &str = "run/";
/// Then a hash: a threshold or budget that is crossed.
pub const FIRING: &str = "firing/";
/// Then a sink, a group and an id: what the sink is still to be told.
pub const OUTBOX: &str = "outbox/";
/// Then a sink: how its deliveries are going.
pub const LANES: &str = "lane/";
pub const SILENCES: &str = "silence/";

pub const PAGE: usize = 1000;

pub fn under<T: DeserializeOwned>(project: &Project, prefix: &str, limit: Option<usize>) -> Result<Vec<(String, T)>> {
    project.load_all(COLLECTION, &KeyRange { prefix: prefix.into(), limit, ..KeyRange::default() })
}

/// By id, in one read of the store.
pub fn many<T: DeserializeOwned>(
    project: &Project,
    prefix: &str,
    ids: impl Iterator<Item = impl Display>,
) -> Result<HashMap<String, T>> {
    let keys: Vec<String> = ids.map(|id| format!("{prefix}{id}")).collect();
    let documents = project.store.documents_at(COLLECTION, &keys)?;
    documents.iter().map(|it| Ok((it.key[prefix.len()..].into(), read_document(it)?))).collect()
}

pub fn alert(project: &Project, id: &str) -> Result<Option<Alert>> {
    project.load(COLLECTION, &format!("{ALERTS}{id}"))
}

/// The alerts after the one with this id, read as they are needed.
pub fn alerts(
    project: &Project,
    after: Option<&str>,
    newest_first: bool,
) -> impl Iterator<Item = Result<Alert>> + use<> {
    alert_documents(project, after, newest_first).map(|document| read_document(&document?))
}

/// The same, for a reader that need not decode them all.
pub fn alert_documents(
    project: &Project,
    after: Option<&str>,
    newest_first: bool,
) -> impl Iterator<Item = Result<Document>> + use<> {
    let (store, after) = (project.store.clone(), after.map(|id| format!("{ALERTS}{id}")));
    let mut next = Some(KeyRange { prefix: ALERTS.into(), after, descending: newest_first, limit: Some(PAGE) });
    let pages = std::iter::from_fn(move || {
        let range = next.take()?;
        Some(match store.documents(COLLECTION, &range) {
            Ok(page) => {
                next = page.get(PAGE - 1).map(|last| KeyRange { after: Some(last.key.clone()), ..range });
                page.into_iter().map(Ok).collect()
            }
            Err(error) => vec![Err(error)],
        })
    });
    pages.flatten()
}

pub fn delete(project: &Project, keys: &[String]) -> Result<()> {
    if keys.is_empty() { Ok(()) } else { project.store.delete_documents(COLLECTION, keys) }
}

/// Changes to a project's alerts, which become one write.
pub struct Edit<'a> {
    app: &'a App,
    pub project: &'a Project,
    documents: Vec<Document>,
    events: Vec<(&'static str, Alert)>,
    told: BTreeSet<String>,
    silences: Option<Vec<Silence>>,
    _alone: MutexGuard<'a, ()>,
}

impl<'a> Edit<'a> {
    pub fn begin(app: &'a App, project: &'a Project) -> Self {
        let (documents, events, told) = Default::default();
        Self { app, project, documents, events, told, silences: None, _alone: app.alerts.editing.lock() }
    }

    pub fn put(&mut self, key: &str, run: Option<TraceId>, value: &impl Serialize) -> Result<()> {
        self.documents.push(document(key, run, value)?);
        Ok(())
    }

    pub fn raise(&mut self, mut alert: Alert) -> Result<()> {
        if self.silences.is_none() {
            self.silences = Some(silence::in_force(self.project)?);
        }
        alert.silenced = self.silences.as_ref().is_some_and(|silences| silence::covers(silences, &alert));
        self.tell(&alert.sinks, News::Raised, &alert)?;
        self.save("alert", alert)
    }

    pub fn update(&mut self, alert: Alert) -> Result<()> {
        self.save("alert_update", alert)
    }

    pub fn tell(&mut self, sinks: &[String], news: News, alert: &Alert) -> Result<()> {
        for sink in sinks.iter().filter(|sink| !alert.silenced && self.app.alerts.couriers.contains_key(*sink)) {
            let notice = Notice { news, at: clock::now(), alert: alert.clone() };
            self.documents.push(document(&notice.key(sink), alert.trace_id, &notice)?);
            self.told.insert(sink.clone());
        }
        Ok(())
    }

    fn save(&mut self, event: &'static str, alert: Alert) -> Result<()> {
        self.put(&format!("{ALERTS}{}", alert.id), alert.trace_id, &alert)?;
        self.events.push((event, alert));
        Ok(())
    }

    /// For background work. A successor would have given the same alerts other ids.
    pub fn commit_as_leader(self) -> Result<()> {
        self.app.background.confirm_lead()?;
        self.commit()
    }

    pub fn commit(self) -> Result<()> {
        if !self.documents.is_empty() {
            self.project.store.put_documents(COLLECTION, &self.documents)?;
        }
        self.told.iter().for_each(|sink| self.app.alerts.couriers[sink].ring());
        self.events.iter().for_each(|(name, alert)| self.app.events.publish(&self.project.name, name, alert));
        Ok(())
    }
}
