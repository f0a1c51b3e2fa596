//! Takes alerts from the outbox to the sinks, at least once. Each sink has its own thread.

mod lane;
mod message;
mod pacing;
mod transport;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use hopscope_model::{ProjectName, Timestamp, stable_hash};
use serde::{Deserialize, Serialize};

use super::alert::{Alert, new_id};
use super::ledger::OUTBOX;
use crate::app::App;
use crate::clock;
use crate::pipeline::Background;
use lane::Lane;
use transport::Transport;

pub use lane::{SinkHealth, health};

/// Something that one sink is still to be told.
#[derive(Serialize, Deserialize)]
pub struct Notice {
    pub news: News,
    pub at: Timestamp,
    pub alert: Alert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Raised,
    Resolved,
    /// A storm of so many alerts like this one is over.
    Calmed(u64),
}

impl Notice {
    pub fn key(&self, sink: &str) -> String {
        format!("{}{}/{}", outbox_of(sink), self.group(), new_id(self.at))
    }

    /// Alike notices are counted and held together. Recoveries sort after what they are recoveries from.
    fn group(&self) -> String {
        let Alert { kind, severity, rule, workflow, agent, .. } = &self.alert;
        let alike = serde_json::json!([kind, severity, rule, workflow, agent]).to_string();
        let news = match self.news {
            News::Raised => 0,
            News::Resolved => 1,
            News::Calmed(_) => 2,
        };
        format!("{:016x}{news}", stable_hash(alike))
    }
}

fn outbox_of(sink: &str) -> String {
    format!("{OUTBOX}{:016x}/", stable_hash(sink))
}

pub fn start(app: &Arc<App>) {
    for sink in &app.config.alerts.sinks {
        let mut transport = Transport::new(sink.clone());
        let mut lanes: BTreeMap<ProjectName, Lane> = BTreeMap::new();
        let mut term = app.background.term();
        Background::spawn(app, "delivery", app.alerts.couriers[&sink.name].clone(), move |app| {
            if std::mem::replace(&mut term, app.background.term()) != term {
                lanes.clear();
            }
            let (mut due, mut failure) = (Vec::new(), None);
            for project in app.projects() {
                let outcome = match lanes.entry(project.name.clone()) {
                    Entry::Occupied(lane) => lane.into_mut().work(app, &mut transport),
                    Entry::Vacant(slot) => Lane::resume(project.clone(), &transport.sink)
                        .and_then(|it| slot.insert(it).work(app, &mut transport)),
                };
                match outcome {
                    Ok(time) => due.extend(time),
                    Err(error) => {
                        // What it remembers may be ahead of the store.
                        lanes.remove(&project.name);
                        failure = Some(error.into());
                    }
                }
            }
            failure.map_or(Ok(due.into_iter().min().map(|time| (time - clock::now()).to_std())), Err)
        });
    }
}
